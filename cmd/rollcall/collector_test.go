package main

import (
	"testing"

	"github.com/rollcall/rollcall/internal/textfile"
)

func TestOnlyALargeHeapGrowsMoreSlowlyThanByDefault(t *testing.T) {
	for _, c := range []struct {
		live, scanned int64
		want          int
	}{
		{live: 0, scanned: 0, want: mostPercent},
		{live: 50, scanned: 50, want: mostPercent},
		{live: 128, scanned: 10, want: 100},
		{live: 320, scanned: 10, want: 10},
		{live: 1000, scanned: 1000, want: 50},
		{live: 4000, scanned: 0, want: leastPercent},
	} {
		if got := growthPercent(c.live*textfile.MiB, c.scanned*textfile.MiB); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
