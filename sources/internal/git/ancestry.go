package git

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

var errShallow = errors.New("it does not have enough history to answer this; it may itself be a shallow clone")

// ErrUnrelated means that two commits have no history in common.
var ErrUnrelated = errors.New("the commit has no history in common with the branch")

// Ancestry says whether the history of one commit, the tip, contains another commit, the target.
type Ancestry struct {
	Contains bool
	// Later lists the commits between the target and the tip, including the tip. The one nearest the target is first.
	Later []string
	// Landing is the commit that brought the target onto the tip's first-parent history: a merge commit, or the target
	// itself. Landed is the committer date of Landing.
	Landing string
	Landed  time.Time
}

// Contains reports whether target is in the history of tip. Both commits must have been fetched. Reaching the end of a
// shallow history does not prove that target is absent, so Contains fetches more history until the answer is certain.
//
// via is a commit that one of the remote's refs points to, and whose history has tip and target. It is needed for
// remotes that only serve the commits which they advertise.
func (r *Repo) Contains(ctx context.Context, tip, target, via string) (Ancestry, error) {
	for depth := firstDepth; ; depth *= deepening {
		w := walk{repo: r, nodes: map[plumbing.Hash]*node{}}
		answer, certain := w.run(plumbing.NewHash(tip), plumbing.NewHash(target))
		if certain {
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

// marks records from which of a walk's two starting commits a commit can be reached.
type marks uint8

const (
	// fromTip marks the tip and its ancestors.
	fromTip marks = 1 << iota
	// fromTarget marks the target and its ancestors. Searching the parents of these commits cannot find the target.
	fromTarget
)

// node is a commit that a walk has reached.
type node struct {
	// commit is nil if the commit has not been fetched.
	commit   *object.Commit
	marks    marks
	children []*node
}

// mayLeadToTarget reports whether the target could still be among the ancestors of this commit.
func (n *node) mayLeadToTarget() bool { return n.marks == fromTip }

// walk visits the ancestors of the tip and of the target together, newest first. To show that the tip does not contain
// the target, it therefore needs history only back to where the two histories meet. Commit dates only decide the order
// of the visits, so a wrong date cannot change the answer.
type walk struct {
	repo  *Repo
	nodes map[plumbing.Hash]*node
	// queue holds the commits whose parents are still to be marked, oldest first.
	queue []*node
	// missing holds the commits that the walk reached but that have not been fetched.
	missing []*node
}

// mark adds marks to a commit. If the commit did not have them yet, it is queued so that its parents get them too.
func (w *walk) mark(hash plumbing.Hash, with marks) *node {
	n := w.nodes[hash]
	if n == nil {
		n = &node{}
		w.nodes[hash] = n
		n.commit, _ = w.repo.commit(hash)
		if n.commit == nil {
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

// run searches the tip's history for the target. certain is false if the search needs commits that have not been
// fetched.
func (w *walk) run(tipHash, targetHash plumbing.Hash) (answer Ancestry, certain bool) {
	target := w.mark(targetHash, fromTarget)
	tip := w.mark(tipHash, fromTip)
	found := func() bool { return target.marks&fromTip != 0 }
	blocked := func() bool { return !found() && slices.ContainsFunc(w.missing, (*node).mayLeadToTarget) }
	for len(w.queue) > 0 && (slices.ContainsFunc(w.queue, (*node).mayLeadToTarget) || blocked()) {
		w.step()
	}
	if !found() || target.commit == nil {
		return Ancestry{}, !blocked()
	}
	return w.describe(tip, target), true
}

// describe builds the answer for a target that was found in the tip's history.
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
