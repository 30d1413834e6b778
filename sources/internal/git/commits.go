package git

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"github.com/rollcall/rollcall/internal/evidence"
)

// A question starts with firstDepth generations, and multiplies that by deepening until it is answered.
const (
	firstDepth = 8
	deepening  = 8
	fullDepth  = math.MaxInt32
)

// ErrNoCommit means that neither the remote nor the checkout has a commit.
var ErrNoCommit = errors.New("no such commit")

func (r *Repo) object(kind plumbing.ObjectType, hash plumbing.Hash) (found plumbing.EncodedObject, err error) {
	for _, store := range r.stores {
		if found, err = store.EncodedObject(kind, hash); err == nil {
			break
		}
	}
	return found, err
}

// commit also follows an annotated tag.
func (r *Repo) commit(hash plumbing.Hash) (*object.Commit, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for {
		encoded, err := r.object(plumbing.AnyObject, hash)
		if err != nil {
			return nil, err
		}
		if encoded.Type() != plumbing.TagObject {
			return object.DecodeCommit(r.cache, encoded)
		}
		tag, err := object.DecodeTag(r.cache, encoded)
		if err != nil {
			return nil, err
		}
		hash = tag.Target
	}
}

// Has reports whether a commit is at hand without asking the remote.
func (r *Repo) Has(sha string) bool {
	_, err := r.commit(plumbing.NewHash(sha))
	return err == nil
}

// wantable returns what to ask the remote for in order to get a commit, if it will listen.
func (r *Repo) wantable(hash plumbing.Hash) (plumbing.Hash, bool) {
	if r.advertised == nil {
		return hash, false
	}
	for name, advertised := range r.advertised.References {
		if advertised == hash || r.advertised.Peeled[name] == hash {
			return advertised, true
		}
	}
	return hash, r.advertised.Capabilities.Supports(capability.AllowReachableSHA1InWant)
}

// deepen fetches the history of those commits that the remote will serve.
func (r *Repo) deepen(ctx context.Context, depth int, shas ...string) error {
	var tips, others []plumbing.Hash
	advertised := slices.Collect(maps.Values(r.Refs("refs/")))
	for _, sha := range slices.Compact(slices.Sorted(slices.Values(shas))) {
		if want, ok := r.wantable(plumbing.NewHash(sha)); slices.Contains(advertised, sha) {
			tips = append(tips, want)
		} else if ok {
			others = append(others, want)
		}
	}
	err := r.fetch(ctx, depth, slices.Concat(tips, others)...)
	if err != nil && len(others) > 0 && strings.Contains(err.Error(), "not our ref") {
		return r.fetch(ctx, depth, tips...)
	}
	return err
}

// Fetch makes sure that the commits at some refs' tips are at hand.
func (r *Repo) Fetch(ctx context.Context, tips ...string) error {
	if missing := slices.DeleteFunc(slices.Clone(tips), r.Has); len(missing) > 0 {
		return r.deepen(ctx, firstDepth, missing...)
	}
	return nil
}

var hexadecimal = regexp.MustCompile(`^[0-9a-f]{4,40}$`)

// Resolve turns a SHA, a short SHA, a tag or a branch into a commit that is at hand. It looks on
// the branch at tip first, and further only as it must.
func (r *Repo) Resolve(ctx context.Context, revision, tip string) (string, error) {
	for _, prefix := range []string{"refs/tags/", "refs/heads/", ""} {
		if sha := r.Refs(prefix)[revision]; sha != "" {
			return sha, r.Fetch(ctx, sha)
		}
	}
	for _, prefix := range []string{"", "refs/tags/", "refs/heads/", "refs/remotes/"} {
		if sha := r.checkout.Ref(prefix + revision); sha != "" && !hexadecimal.MatchString(revision) {
			revision = sha
			break
		}
	}
	if revision = strings.ToLower(revision); !hexadecimal.MatchString(revision) {
		return "", &evidence.Problem{Summary: fmt.Sprintf("%q is not a SHA, and the remote has no tag or branch of that name", revision)}
	}
	everywhere := slices.Collect(maps.Values(r.Refs("refs/heads/")))
	named := slices.DeleteFunc(slices.Collect(maps.Values(r.Refs("refs/"))), func(sha string) bool { return !strings.HasPrefix(sha, revision) })
	if len(revision) == 2*len(plumbing.ZeroHash) {
		named = append(named, revision)
	}
	for _, step := range []struct {
		depth int
		from  []string
	}{
		{}, {firstDepth, append(named, tip)}, {firstDepth * deepening, []string{tip}}, {firstDepth * deepening * deepening, []string{tip}},
		{firstDepth, everywhere}, {fullDepth, everywhere},
	} {
		if step.depth > 0 && r.advertised != nil {
			if err := r.deepen(ctx, step.depth, step.from...); err != nil {
				return "", err
			}
		}
		if sha, err := r.withPrefix(revision); sha != "" || err != nil {
			return sha, err
		}
	}
	return revision, ErrNoCommit
}

func (r *Repo) withPrefix(prefix string) (string, error) {
	if len(prefix) == 2*len(plumbing.ZeroHash) {
		if commit, err := r.commit(plumbing.NewHash(prefix)); err == nil {
			return commit.Hash.String(), nil
		}
		return "", nil
	}
	whole, _ := hex.DecodeString(prefix[:len(prefix)/2*2])
	found := ""
	for _, store := range r.stores {
		hashes, err := store.HashesWithPrefix(whole)
		if err != nil {
			return "", err
		}
		for _, hash := range hashes {
			if sha := hash.String(); strings.HasPrefix(sha, prefix) && sha != found && r.Has(sha) {
				if found != "" {
					return "", &evidence.Problem{Summary: fmt.Sprintf("%s is the start of more than one commit", prefix), Hint: "Give more of the SHA."}
				}
				found = sha
			}
		}
	}
	return found, nil
}

// Parent returns a commit's first parent, or "" for a root. tip is a ref's commit that contains it.
func (r *Repo) Parent(ctx context.Context, sha, tip string) (string, error) {
	commit, err := r.commit(plumbing.NewHash(sha))
	if err != nil || len(commit.ParentHashes) == 0 {
		return "", err
	}
	parent := commit.ParentHashes[0].String()
	for depth := firstDepth; !r.Has(parent); depth *= deepening {
		if depth > fullDepth/deepening || r.advertised == nil {
			return "", r.explain(errShallow)
		}
		if err := r.deepen(ctx, depth, tip); err != nil {
			return "", err
		}
	}
	return parent, nil
}

// CommitTime returns the committer's date, or zero for a commit that is not at hand.
func (r *Repo) CommitTime(sha string) time.Time {
	commit, err := r.commit(plumbing.NewHash(sha))
	if err != nil {
		return time.Time{}
	}
	return commit.Committer.When
}

// ParentAtHand returns a commit's first parent, or "" if it has none or that would have to be fetched.
func (r *Repo) ParentAtHand(sha string) (string, error) {
	commit, err := r.commit(plumbing.NewHash(sha))
	if err != nil || len(commit.ParentHashes) == 0 || !r.Has(commit.ParentHashes[0].String()) {
		return "", err
	}
	return commit.ParentHashes[0].String(), nil
}
