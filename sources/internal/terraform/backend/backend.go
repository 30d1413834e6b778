// Package backend reads state from Terraform's s3, gcs, azurerm, kubernetes, http and local backends. It takes no lock
// and writes nothing.
//
// Start at [FromBlock], which builds a [Backend] from a root's backend block, or at [FromURL], for a URL given with
// --state. Each type of backend implements the store interface in a file of its own. Package hcp reads the state of
// cloud and remote blocks.
package backend

import (
	"context"
	"crypto/sha256"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

// Backend is where one state is kept. It is safe for concurrent use.
type Backend struct {
	// Name describes the location for messages. It never contains a credential.
	Name string
	// Workspace is terraform.workspace, or "" if that is not known.
	Workspace string

	store store

	mutex sync.Mutex
	// latest describes the last state that was downloaded.
	latest struct {
		stamp   stamp
		version Version
	}
	secrets []string
}

// store is implemented by each type of backend. Its errors are, or wrap, an *evidence.Problem.
type store interface {
	// get streams the state to consume, unless the state still has the known stamp. A zero stamp always downloads. If a
	// download breaks, get calls consume again from the start.
	get(ctx context.Context, known stamp, consume func(io.Reader)) (stamp, error)
}

// stamp is the metadata by which a store can tell that its state has changed, without downloading it.
type stamp struct {
	// tag changes whenever the content does, like an ETag. It is empty if the store has no such value.
	tag string
	// written is when the state was stored. It is zero if the store does not say.
	written time.Time
	// settled means that any later write will have a later time, so written can be used in place of a tag.
	settled bool
}

// Version identifies the content of a state.
type Version struct {
	// Written is when it was stored, if the backend says.
	Written time.Time
	digest  [sha256.Size]byte
}

// Same reports whether two versions have the same content.
func (v Version) Same(other Version) bool { return v.digest == other.digest }

// Read streams the state to read. If the download breaks, it calls read again from the start.
func (b *Backend) Read(ctx context.Context, read func(io.Reader)) (Version, error) {
	return b.get(ctx, stamp{}, Version{}, read)
}

// Current returns the version of the state that the backend has at present. It downloads nothing if the backend can
// tell that the state has not changed since the last download.
func (b *Backend) Current(ctx context.Context) (Version, error) {
	b.mutex.Lock()
	latest := b.latest
	b.mutex.Unlock()
	return b.get(ctx, latest.stamp, latest.version, func(body io.Reader) {
		_, _ = io.CopyN(io.Discard, body, tfstate.MaxSize+1) // the store reports a broken download
	})
}

func (b *Backend) get(ctx context.Context, known stamp, version Version, read func(io.Reader)) (Version, error) {
	sent := false
	found, err := b.store.get(ctx, known, func(body io.Reader) {
		digest := sha256.New()
		read(io.TeeReader(body, digest))
		version.digest, sent = [sha256.Size]byte(digest.Sum(nil)), true
	})
	if err != nil || !sent {
		return version, err
	}
	version.Written = found.written
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.latest.stamp, b.latest.version = found, version
	return version, nil
}

// Secrets lists the credentials that have been used, so that they can be redacted from reports.
func (b *Backend) Secrets() []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.secrets)
}

func (b *Backend) addSecrets(secrets ...string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, secret := range secrets {
		if secret != "" && !slices.Contains(b.secrets, secret) {
			b.secrets = append(b.secrets, secret)
		}
	}
}

// unusable is a store whose settings are wrong. The error is reported as a failure to read state rather than as a usage
// error, so that merging a broken backend block closes the gate.
type unusable struct{ err error }

func (u unusable) get(context.Context, stamp, func(io.Reader)) (stamp, error) { return stamp{}, u.err }
