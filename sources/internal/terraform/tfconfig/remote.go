package tfconfig

import (
	"context"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

// Modules supplies the modules that are not in the repository. It is safe for concurrent use.
//
// Its errors are worded to follow a module's address, as in "module.vpc could not be fetched". They never quote a
// source, which may contain a token.
type Modules interface {
	// Load returns a module at one of the versions that Alternatives lists. If version is empty, it returns the version
	// that `terraform init` would install in a fresh checkout.
	Load(ctx context.Context, source RemoteSource, version string) (*RemoteModule, error)
	// Alternatives lists the other versions that an earlier init may have installed, most likely first. complete means
	// that init cannot have installed any version beyond these.
	Alternatives(ctx context.Context, source RemoteSource) (versions []string, complete bool)
}

// RemoteSource is how a module block or a Terragrunt unit refers to a remote module.
type RemoteSource struct {
	// Address is the source argument, and Constraint is the version argument.
	Address, Constraint string
	// OpenTofu means that the root is known to be applied with OpenTofu, which has a different default registry.
	OpenTofu bool
}

// RemoteModule is a module that has been downloaded.
type RemoteModule struct {
	// Files is the whole downloaded package, because a module may use files outside its own directory. Dir is the
	// module's directory in the package.
	Files tree.Tree
	Dir   string
	// ID is the same for packages with the same content.
	ID string
	// Version is a registry's version or a git commit. It is empty for other sources.
	Version string
	// Pinned means that the source allows only this content. Range means that it allows several versions from a
	// registry.
	Pinned, Range bool
}
