package server

import "github.com/rollcall/rollcall/cmd/internal/slots"

// A job is one read of a target, or one piece of work on its gates. A job keeps everything that it reads in memory, so
// these limits on the number of jobs also limit memory.
const (
	// busyAtOnce is how many jobs may run at once, not counting the jobs in slow slots.
	busyAtOnce = 4
	// slowAtOnce is how many more jobs may run if they have been running for longer than slots.SlowAfter. Such a job is more
	// likely to be waiting for a server than using the processor.
	slowAtOnce = 8
)

// slotsFor returns the slots in which a target is verified. Targets whose last read hung, or that need a source which is failing,
// share separate slots, so that they cannot hold up the other targets.
func (s *Server) slotsFor(t *target) slots.Slots {
	mayHang := s.troubleOf(t).isFailing
	t.update(func() { mayHang = mayHang || t.hung })
	if mayHang {
		return s.hungSlots
	}
	return s.verifySlots
}
