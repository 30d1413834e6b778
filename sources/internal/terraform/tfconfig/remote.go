package tfconfig

import (
	"context"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Modules supplies the modules that are not in the repository. Its errors complete a sentence that starts with
// a module's address, and never quote a source, which may hold a token. It is safe for concurrent use.
type Modules interface {
	// Load returns a module at a version that Alternatives has listed. With an empty version it returns the
	// one that `terraform init` would take in a fresh checkout.
	Load(ctx context.Context, source RemoteSource, version string) (*RemoteModule, error)
	// Alternatives lists the other versions that an earlier init may have taken, likeliest first. complete
	// means that it can have taken no other.
	Alternatives(ctx context.Context, source RemoteSource) (versions []string, complete bool)
}

// RemoteSource is what a module block, or a Terragrunt unit, says of a remote module.
type RemoteSource struct {
	// Address and Constraint are the arguments source and version.
	Address, Constraint string
	// OpenTofu means that the root is known to be applied with it, which has another default registry.
	OpenTofu bool
}

// RemoteModule is a module that has been downloaded.
type RemoteModule struct {
	// Files is the whole package, since a module may use its neighbours. Dir is the module's directory there.
	Files tree.Tree
	Dir   string
	// ID is the same for packages with the same content.
	ID string
	// Version is a registry's version or a git commit. It is empty for other sources.
	Version string
	// Pinned means that the source allows only this content, and Range that it allows several of a
	// registry's versions.
	Pinned, Range bool
}
