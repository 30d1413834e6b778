package hcp

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestNoMinuteHoldsMoreThanItsLimitAndNoTurnIsLate(t *testing.T) {
	random, w := rand.New(rand.NewPCG(1, 2)), window{limit: 5, length: time.Minute}
	var turns []time.Time
	now := time.Unix(0, 0)
	for i := range 500 {
		now = now.Add(time.Duration(random.IntN(25)) * time.Second)
		room := w.left(now) > 0
		turn := w.reserve(now)
		if turns = append(turns, turn); i >= w.limit && turn.Sub(turns[i-w.limit]) < w.length {
			t.Fatalf("turn %d is one too many for its minute", i)
		}
		if room != turn.Equal(now) {
			t.Fatalf("turn %d waits %s, and room is %t", i, turn.Sub(now), room)
		}
	}
}
