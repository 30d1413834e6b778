package git

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

var errShallow = errors.New("it does not have the history that would answer this, as when it is itself a shallow clone")

// ErrUnrelated means that two commits have no history in common.
var ErrUnrelated = errors.New("the commit has no history in common with the branch")

// Ancestry is the answer to whether one commit contains another.
type Ancestry struct {
	Contains bool
	// Later holds the commits after the target up to the tip, nearest first.
	Later []string
	// Landing is the commit that brought the target onto the tip's first-parent line, and Landed its time.
	Landing string
	Landed  time.Time
}

// Contains reports whether tip's history has target. Both must be at hand. It deepens until the
// answer is certain, since a shallow boundary is never a "no". via is a ref's commit that leads to
// them, for remotes that serve only what they advertise.
func (r *Repo) Contains(ctx context.Context, tip, target, via string) (Ancestry, error) {
	for depth := firstDepth; ; depth *= deepening {
		w := walk{repo: r, nodes: map[plumbing.Hash]*node{}}
		if answer, certain := w.run(plumbing.NewHash(tip), plumbing.NewHash(target)); certain {
			return answer, ctx.Err()
		}
		if depth > fullDepth/deepening || r.advertised == nil {
			return Ancestry{}, r.explain(errShallow)
		}
		if err := r.deepen(ctx, depth, tip, target, via); err != nil {
			return Ancestry{}, err
		}
	}
}

type marks uint8

const (
	fromTip marks = 1 << iota
	// fromTarget is on the target and its ancestors, none of which can lead on to the target.
	fromTarget
)

type node struct {
	// commit is nil beyond the history that is at hand.
	commit   *object.Commit
	marks    marks
	children []*node
}

func (n *node) open() bool { return n.marks == fromTip }

// walk goes down from both commits at once, newest first, so that a "no" needs history only as far
// as where their lines meet. Dates only order the work; a wrong one cannot change the answer.
type walk struct {
	repo    *Repo
	nodes   map[plumbing.Hash]*node
	queue   []*node
	missing []*node
}

func (w *walk) mark(hash plumbing.Hash, with marks) *node {
	n := w.nodes[hash]
	if n == nil {
		n = &node{}
		w.nodes[hash] = n
		if n.commit, _ = w.repo.commit(hash); n.commit == nil {
			w.missing = append(w.missing, n)
		}
	}
	if n.marks|with != n.marks && n.commit != nil {
		at, _ := slices.BinarySearchFunc(w.queue, n, func(queued, n *node) int {
			return queued.commit.Committer.When.Compare(n.commit.Committer.When)
		})
		w.queue = slices.Insert(w.queue, at, n)
	}
	n.marks |= with
	return n
}

// step passes the marks of the newest commit in the queue on to its parents.
func (w *walk) step() {
	n := w.queue[len(w.queue)-1]
	w.queue = w.queue[:len(w.queue)-1]
	for _, hash := range n.commit.ParentHashes {
		parent := w.mark(hash, n.marks)
		parent.children = append(parent.children, n)
	}
}

func (w *walk) run(tipHash, targetHash plumbing.Hash) (answer Ancestry, certain bool) {
	target := w.mark(targetHash, fromTarget)
	tip := w.mark(tipHash, fromTip)
	found := func() bool { return target.marks&fromTip != 0 }
	blocked := func() bool { return !found() && slices.ContainsFunc(w.missing, (*node).open) }
	for len(w.queue) > 0 && (slices.ContainsFunc(w.queue, (*node).open) || blocked()) {
		w.step()
	}
	if !found() || target.commit == nil {
		return Ancestry{}, !blocked()
	}
	return w.describe(tip, target), true
}

func (w *walk) describe(tip, target *node) Ancestry {
	answer := Ancestry{Contains: true}
	descends := map[*node]bool{target: true}
	for queue := []*node{target}; len(queue) > 0; queue = queue[1:] {
		for _, child := range queue[0].children {
			if !descends[child] {
				descends[child], queue = true, append(queue, child)
				answer.Later = append(answer.Later, child.commit.Hash.String())
			}
		}
	}
	landing := tip
	for landing != target && descends[w.nodes[landing.commit.ParentHashes[0]]] {
		landing = w.nodes[landing.commit.ParentHashes[0]]
	}
	answer.Landing, answer.Landed = landing.commit.Hash.String(), landing.commit.Committer.When
	return answer
}
