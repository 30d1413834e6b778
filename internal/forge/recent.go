package forge

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/internal/evidence"
)

// Recent is a Forge that does not ask again for the statuses of a commit, or for a pull request, while its last answer is recent. One
// reply has the statuses of every target, so many targets can share it. Write through Fresh, so that it forgets what is outdated.
type Recent struct {
	Forge
	clock  clock.PassiveClock
	maxAge time.Duration

	// mutex is held during a request, so that callers with the same question wait for its answer.
	mutex    sync.Mutex
	statuses map[string]answer[[]Status]
	pulls    map[int]answer[*evidence.PullRequest]
}

type answer[T any] struct {
	value T
	asked time.Time
}

// NewRecent returns a Recent that keeps each answer for maxAge.
func NewRecent(forge Forge, on clock.PassiveClock, maxAge time.Duration) *Recent {
	return &Recent{
		Forge: forge, clock: on, maxAge: maxAge, statuses: map[string]answer[[]Status]{}, pulls: map[int]answer[*evidence.PullRequest]{},
	}
}

func (r *Recent) isFresh(asked time.Time) bool {
	return !asked.IsZero() && r.clock.Since(asked) < r.maxAge
}

// Statuses implements Forge.
func (r *Recent) Statuses(ctx context.Context, commits []string) (all [][]Status, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for len(all) < len(commits) && r.isFresh(r.statuses[commits[len(all)]].asked) {
		all = append(all, r.statuses[commits[len(all)]].value)
	}
	if len(all) > 0 {
		return all, nil
	}
	asked := r.clock.Now()
	all, err = r.Forge.Statuses(ctx, commits)
	for i, statuses := range all {
		r.statuses[commits[i]] = answer[[]Status]{value: statuses, asked: asked}
	}
	return all, err
}

// PullRequest implements Forge.
func (r *Recent) PullRequest(ctx context.Context, number int) (*evidence.PullRequest, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if known := r.pulls[number]; r.isFresh(known.asked) {
		return new(*known.value), nil
	}
	asked := r.clock.Now()
	pull, err := r.Forge.PullRequest(ctx, number)
	if err == nil {
		r.pulls[number] = answer[*evidence.PullRequest]{value: new(*pull), asked: asked}
	}
	return pull, err
}

// Fresh returns a Forge that asks every question anew. When it posts a status, r forgets the statuses of that commit.
func (r *Recent) Fresh() Forge { return forgetting{Forge: r.Forge, answers: r} }

type forgetting struct {
	Forge
	answers *Recent
}

func (f forgetting) CreateStatus(ctx context.Context, commit string, status Status) error {
	err := f.Forge.CreateStatus(ctx, commit, status)
	f.answers.mutex.Lock()
	defer f.answers.mutex.Unlock()
	delete(f.answers.statuses, commit)
	return err
}
