// Package backend reads state from Terraform's s3, gcs, azurerm, kubernetes, http and local backends. It
// takes no lock, and writes nothing.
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
	// Name says where, and holds no credential.
	Name string
	// Workspace is terraform.workspace, or "" if that is not known.
	Workspace string

	store store

	mutex sync.Mutex
	// latest is what the store last gave.
	latest struct {
		stamp   stamp
		version Version
	}
	secrets []string
}

// store is one type of backend. Its errors are Problems.
type store interface {
	// get gives the state to consume, unless it still has the known stamp, which may be zero. It
	// calls consume again if a download breaks.
	get(ctx context.Context, known stamp, consume func(io.Reader)) (stamp, error)
}

// stamp is what a store says of its state, without the content.
type stamp struct {
	// tag changes whenever the content does. It is empty if the store has no such thing.
	tag string
	// written is zero if the store does not say.
	written time.Time
	// settled means that any later write will have a later date, so that written can stand in for a tag.
	settled bool
}

// Version identifies the content of a state.
type Version struct {
	// Written is when it was stored, if the backend says.
	Written time.Time
	digest  [sha256.Size]byte
}

// Same reports whether two versions have one content.
func (v Version) Same(other Version) bool { return v.digest == other.digest }

// Read gives the state to read as it arrives, and again from its start if the download breaks.
func (b *Backend) Read(ctx context.Context, read func(io.Reader)) (Version, error) {
	return b.get(ctx, stamp{}, Version{}, read)
}

// Current returns the version that the backend has now. It downloads nothing if the backend can tell
// that this is the one that it last gave.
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

// Secrets lists the credentials that have been used, so that no report shows one.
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

// unusable is a store whose settings are wrong. They are reported as a failure to read, and not as
// bad usage, so that a merge which breaks them closes the gate.
type unusable struct{ err error }

func (u unusable) get(context.Context, stamp, func(io.Reader)) (stamp, error) { return stamp{}, u.err }
