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

// A search of history first fetches firstDepth generations of commits. Each time that is not enough, it multiplies the
// depth by deepening. fullDepth asks for the whole history.
const (
	firstDepth = 8
	deepening  = 8
	fullDepth  = math.MaxInt32
)

// ErrNoCommit means that neither the remote nor the checkout has a commit.
var ErrNoCommit = errors.New("no such commit")

// object looks for an object in each store in turn.
func (r *Repo) object(kind plumbing.ObjectType, hash plumbing.Hash) (found plumbing.EncodedObject, err error) {
	for _, store := range r.stores {
		if found, err = store.EncodedObject(kind, hash); err == nil {
			break
		}
	}
	return found, err
}

// commit reads a commit that has been fetched. If hash is an annotated tag, it returns the commit that the tag points
// to.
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

// Has reports whether a commit is available locally. It does not contact the remote.
func (r *Repo) Has(sha string) bool {
	_, err := r.commit(plumbing.NewHash(sha))
	return err == nil
}

// wantable returns the object to request in order to get a commit: the commit itself, or an annotated tag that points
// to it. It returns false if the remote does not accept a request for the commit.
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

// deepen fetches depth generations of history for each commit, and skips commits that the remote does not serve. If the
// remote rejects a commit that no ref points to, deepen tries again with only the advertised commits.
func (r *Repo) deepen(ctx context.Context, depth int, shas ...string) error {
	var tips, others []plumbing.Hash
	advertised := slices.Collect(maps.Values(r.Refs("refs/")))
	for _, sha := range slices.Compact(slices.Sorted(slices.Values(shas))) {
		want, ok := r.wantable(plumbing.NewHash(sha))
		if slices.Contains(advertised, sha) {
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

// Fetch fetches any of the commits that are not available locally. Each must be the tip of one of the remote's refs.
func (r *Repo) Fetch(ctx context.Context, tips ...string) error {
	missing := slices.DeleteFunc(slices.Clone(tips), r.Has)
	if len(missing) > 0 {
		return r.deepen(ctx, firstDepth, missing...)
	}
	return nil
}

var hexadecimal = regexp.MustCompile(`^[0-9a-f]{4,40}$`)

// Resolve turns a SHA, a short SHA, a tag or a branch into a full SHA, and fetches that commit. To find a SHA, it first
// searches the recent history of tip, then the recent history of every branch, and only then their whole history.
func (r *Repo) Resolve(ctx context.Context, revision, tip string) (string, error) {
	for _, prefix := range []string{"refs/tags/", "refs/heads/", ""} {
		sha := r.Refs(prefix)[revision]
		if sha != "" {
			return sha, r.Fetch(ctx, sha)
		}
	}
	for _, prefix := range []string{"", "refs/tags/", "refs/heads/", "refs/remotes/"} {
		sha := r.checkout.Ref(prefix + revision)
		if sha != "" && !hexadecimal.MatchString(revision) {
			revision = sha
			break
		}
	}
	revision = strings.ToLower(revision)
	if !hexadecimal.MatchString(revision) {
		return "", &evidence.Problem{Summary: fmt.Sprintf("%q is not a SHA, and the remote has no tag or branch of that name", revision)}
	}
	branchTips := slices.Collect(maps.Values(r.Refs("refs/heads/")))
	refTips := slices.Collect(maps.Values(r.Refs("refs/")))
	candidates := slices.DeleteFunc(refTips, func(sha string) bool { return !strings.HasPrefix(sha, revision) })
	if len(revision) == 2*len(plumbing.ZeroHash) {
		candidates = append(candidates, revision)
	}
	for _, step := range []struct {
		depth int
		from  []string
	}{
		{}, // only the commits that are already available
		{firstDepth, append(candidates, tip)},
		{firstDepth * deepening, []string{tip}},
		{firstDepth * deepening * deepening, []string{tip}},
		{firstDepth, branchTips},
		{fullDepth, branchTips},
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

// withPrefix returns the locally available commit whose SHA starts with prefix, or "" if there is none.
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
			sha := hash.String()
			if strings.HasPrefix(sha, prefix) && sha != found && r.Has(sha) {
				if found != "" {
					return "", &evidence.Problem{
						Summary: fmt.Sprintf("%s is the start of more than one commit", prefix),
						Hint:    "Give more of the SHA.",
					}
				}
				found = sha
			}
		}
	}
	return found, nil
}

// Parent returns a commit's first parent, and fetches it if necessary. It returns "" for a root commit. tip is the tip
// of a ref whose history contains the commit.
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

// CommitTime returns a commit's committer date, or the zero time if the commit has not been fetched.
func (r *Repo) CommitTime(sha string) time.Time {
	commit, err := r.commit(plumbing.NewHash(sha))
	if err != nil {
		return time.Time{}
	}
	return commit.Committer.When
}

// ParentIfFetched returns a commit's first parent without contacting the remote. It returns "" if the commit has no parent
// or the parent has not been fetched.
func (r *Repo) ParentIfFetched(sha string) (string, error) {
	commit, err := r.commit(plumbing.NewHash(sha))
	if err != nil || len(commit.ParentHashes) == 0 || !r.Has(commit.ParentHashes[0].String()) {
		return "", err
	}
	return commit.ParentHashes[0].String(), nil
}
