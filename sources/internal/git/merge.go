package git

import (
	"bytes"
	"context"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Merge merges head into tip. It returns the merge commit, which exists only in the cache, and the files that conflict.
// A conflicting file has head's content in the merge commit. If head already contains tip, Merge returns head.
func (r *Repo) Merge(ctx context.Context, tip, head string) (merged string, conflicts []string, err error) {
	ancestor, err := r.mergeBase(ctx, tip, head)
	if err != nil || ancestor == tip {
		return head, nil, err
	}
	var roots sides
	for i, sha := range []string{ancestor, tip, head} {
		files, err := r.Snapshot(sha)
		if err != nil {
			return "", nil, err
		}
		roots[i] = treeEntry{Mode: filemode.Dir, Hash: files.root}
	}
	m := merger{repo: r}
	root, err := m.merge("", roots)
	if err != nil {
		return "", nil, err
	}
	signature := object.Signature{Name: "rollcall", When: r.CommitTime(head)}
	commit := object.Commit{
		Author: signature, Committer: signature, TreeHash: root.Hash,
		ParentHashes: []plumbing.Hash{plumbing.NewHash(tip), plumbing.NewHash(head)},
	}
	hash, err := r.store(commit.Encode)
	return hash.String(), m.conflicts, err
}

// mergeBase returns the newest common ancestor of two commits. It fetches more history until the answer is certain.
func (r *Repo) mergeBase(ctx context.Context, tip, head string) (string, error) {
	const fromBoth = fromTip | fromTarget
	shared := func(n *node) bool { return n.marks == fromBoth }
	oneSided := func(n *node) bool { return n.marks != fromBoth }
	for depth := firstDepth; ; depth *= deepening {
		w := walk{repo: r, nodes: map[plumbing.Hash]*node{}}
		w.mark(plumbing.NewHash(tip), fromTip)
		w.mark(plumbing.NewHash(head), fromTarget)
		for slices.ContainsFunc(w.queue, oneSided) {
			w.step()
		}
		var best *object.Commit
		for _, n := range w.nodes {
			isFirstShared := n.commit != nil && shared(n) && !slices.ContainsFunc(n.children, shared)
			if isFirstShared && (best == nil || n.commit.Committer.When.After(best.Committer.When)) {
				best = n.commit
			}
		}
		exhausted := depth > fullDepth/deepening || r.advertised == nil
		switch {
		case best != nil && (exhausted || !slices.ContainsFunc(w.missing, oneSided)):
			return best.Hash.String(), nil
		case len(w.missing) == 0:
			return "", ErrUnrelated
		case exhausted:
			return "", r.explain(errShallow)
		}
		if err := r.deepen(ctx, depth, tip, head); err != nil {
			return "", err
		}
	}
}

// sides holds the three versions of one path: in the common ancestor, in the tip and in the head. The entry is zero for
// a commit that does not have the path.
type sides [3]treeEntry

// merger performs a three-way merge of trees, and collects the paths that conflict.
type merger struct {
	repo      *Repo
	conflicts []string
}

func (m *merger) merge(name string, s sides) (treeEntry, error) {
	ancestor, tip, head := s[0], s[1], s[2]
	all := func(test func(treeEntry) bool) bool {
		return !slices.ContainsFunc(s[:], func(e treeEntry) bool { return !test(e) })
	}
	switch {
	case tip == ancestor || tip == head:
		return head, nil
	case head == ancestor:
		return tip, nil
	case all(func(e treeEntry) bool { return e.Mode == filemode.Dir || e.Hash.IsZero() }):
		return m.mergeDirectory(name, s)
	case all(func(e treeEntry) bool { return e.Mode == filemode.Regular || e.Mode == filemode.Executable }):
		return m.mergeFile(name, s)
	}
	m.conflicts = append(m.conflicts, name)
	return head, nil
}

func (m *merger) mergeDirectory(dir string, s sides) (treeEntry, error) {
	children := map[string]sides{}
	for side, parent := range s {
		entries, err := m.repo.entries(parent.Hash)
		if err != nil {
			return treeEntry{}, err
		}
		for _, entry := range entries {
			child := children[entry.Name]
			child[side] = entry
			children[entry.Name] = child
		}
	}
	var merged object.Tree
	for _, name := range slices.Sorted(maps.Keys(children)) {
		entry, err := m.merge(path.Join(dir, name), children[name])
		if err != nil {
			return treeEntry{}, err
		}
		if !entry.Hash.IsZero() {
			merged.Entries = append(merged.Entries, entry)
		}
	}
	sort.Sort(object.TreeEntrySorter(merged.Entries))
	hash, err := m.repo.store(merged.Encode)
	return treeEntry{Name: path.Base(dir), Mode: filemode.Dir, Hash: hash}, err
}

func (m *merger) mergeFile(name string, s sides) (treeEntry, error) {
	var texts [3]string
	for side, entry := range s {
		data, err := m.repo.blob(entry.Hash)
		if err != nil || bytes.IndexByte(data, 0) >= 0 {
			m.conflicts = append(m.conflicts, name)
			return s[2], nil //nolint:nilerr // a file that is too large to merge matters only if it is used
		}
		texts[side] = string(data)
	}
	text, clean := mergeLines(texts[0], texts[1], texts[2])
	if !clean {
		m.conflicts = append(m.conflicts, name)
		return s[2], nil
	}
	hash, err := m.repo.store(func(blob plumbing.EncodedObject) error {
		blob.SetType(plumbing.BlobObject)
		writer, err := blob.Writer()
		if err == nil {
			_, err = strings.NewReader(text).WriteTo(writer)
		}
		return err
	})
	return treeEntry{Name: s[2].Name, Mode: s[2].Mode, Hash: hash}, err
}

// mergeLines applies the edits of both sides to the ancestor's text. As in git, two different edits conflict if they
// overlap or are on adjacent lines.
func mergeLines(ancestor, ours, theirs string) (merged string, clean bool) {
	edits, others := udiff.Lines(ancestor, ours), udiff.Lines(ancestor, theirs)
	for _, other := range others {
		if slices.ContainsFunc(edits, func(e udiff.Edit) bool { return e != other && e.Start <= other.End && other.Start <= e.End }) {
			return "", false
		}
	}
	edits, clean = udiff.Merge(edits, others)
	merged, err := udiff.Apply(ancestor, edits)
	return merged, clean && err == nil
}

// store writes an object to the cache.
func (r *Repo) store(encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	encoded := &plumbing.MemoryObject{}
	if err := encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.cache.SetEncodedObject(encoded)
}
