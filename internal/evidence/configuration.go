package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Configuration is how state compares with what the commit's Terraform configuration asks for.
type Configuration struct {
	ReadStatus
	// Dir is the root in the repository.
	Dir string
	// Empty means that Dir holds no configuration, and Unrelated that it has never declared any of
	// the state's resources. Nothing is compared in either case.
	Empty, Unrelated bool
	// Planned means that a plan stood in for our own evaluation.
	Planned bool
	// Terragrunt and OpenTofu say which program applies it.
	Terragrunt, OpenTofu bool
	// Vars holds the names that --var was given.
	Vars []string
	// VarFiles names the var files that were used, relative to the root.
	VarFiles []string
	// Unset names the root variables that we were given no value for, whether or not they have a default.
	Unset []string
	// Secrets holds the strings that the configuration marks as sensitive.
	Secrets []string

	// Resources are the others that reach a cluster.
	Releases, Resources []*ConfiguredResource
	// Others holds the node groups, and what else speaks against the commit being applied: the resources that those
	// refer to, their providers and their further arguments. Its values are never shown, since nothing says which are secrets.
	Others []*ConfiguredResource
	// ChangesInfrastructure means that a node group, or another resource that the cluster depends on, has changed since the baseline.
	ChangesInfrastructure bool
	// Gaps are the blocks and files that could not be evaluated and lead to nothing in state.
	Gaps []Unevaluated
	// Orphans were declared by an earlier commit, are not in state, and are still installed.
	Orphans []Orphan
	// OlderModules are the calls for which state agrees with another version than the next init will take.
	OlderModules []ModuleVersion

	// Later counts the branch's commits after this one. Reverted means that they undo all that it
	// did to the watched files.
	Later    int
	Reverted bool
	Reach    Reach
}

// Compared reports whether state was compared with a configuration.
func (c Configuration) Compared() bool { return c.WasRead() && c.Dir != "" && !c.Empty && !c.Unrelated }

// ModuleVersion is a call of a remote module that allows several versions.
type ModuleVersion struct {
	// Call is its address. It is empty for the source of a Terragrunt unit.
	Call string
	// Applied is the version that state agrees with, and Newest the one that a fresh init takes.
	Applied, Newest string
	// Commits means that these are commits of a git repository, and not a registry's versions.
	Commits bool
}

// String says which version is deployed, and what the next apply will do about it.
func (m ModuleVersion) String() string {
	noun, applied, newest := "version", m.Applied, m.Newest
	if m.Commits {
		noun, applied, newest = "commit", Short(applied), Short(newest)
	}
	return fmt.Sprintf("State agrees with %s %s of %s. The next `init` in a fresh checkout will take %s, and the apply after it will differ.",
		noun, applied, cmp.Or(m.Call, "the unit's source"), newest)
}

// ConfiguredResource is a resource that the commit, the baseline or state has.
type ConfiguredResource struct {
	Address string
	// Type is empty for a helm_release.
	Type string
	// Object is nil unless the resource writes an object itself. That is then what its values are.
	Object *ConfiguredObject
	// Namespace and Name are state's, or else the configuration's. They are empty if unknown.
	Namespace, Name string
	// Block is nil unless the commit declares the release.
	Block *Block
	// InState is nil unless state has the release.
	InState *ReleaseInState

	// Compared counts the arguments and values that could be evaluated.
	Compared int
	// Mismatches is where state departs from the commit, or from Later if that is set.
	Mismatches  []Mismatch
	Unevaluated []Unevaluated
	// Later is a later commit of the branch that state matches better.
	Later string
	// Earlier is an earlier commit that state matches in full.
	Earlier string
	// AskedBy is the commit that asked for what state lacks, if a recent one did.
	AskedBy string

	// Changes is what has changed since the baseline. Got is what the branch asked for then.
	Changes []Change
	// Overridden lists the values that have changed to no effect, and Unsent the write-only arguments.
	Overridden []Override
	Unsent     []Unsent
	// Removed lists the values that a release with reuse_values no longer sets. Got is what each once was.
	Removed []Mismatch
	// Tainted means that it has changed since the baseline, and that state marks its creation as failed.
	Tainted bool
	// Forgotten means that a removed block leaves it in the cluster.
	Forgotten bool
	// TypeChange is nil unless the commit declares the object as another type than state has.
	TypeChange *TypeChange
	// Reverted means that later commits undo all of Changes.
	Reverted bool
	// Effect is nil unless the commit touched the release.
	Effect *Effect
	// Inputs holds the configuration's values, from which Mismatches and Changes quote.
	Inputs Inputs
}

// Override is a Helm value that has changed in the argument values, and the set that takes its place.
type Override struct {
	Path     fieldpath.Path
	Argument string
	Location *Block
}

// Unsent is a write-only argument that a commit changed without raising its revision.
type Unsent struct {
	Argument, Commit string
	// Known means that it could be evaluated on both sides, so that its value has surely changed.
	Known    bool
	Location *Block
}

// Noun is what messages call it.
func (d *ConfiguredResource) Noun() string {
	if d.Type == "" || d.Type == "helm_release" {
		return "release"
	}
	return "resource"
}

// ID is a release's NAMESPACE/NAME, if those are known, and otherwise the address.
func (d *ConfiguredResource) ID() string {
	if d.Type != "" || d.Namespace == "" || d.Name == "" {
		return d.Address
	}
	return d.Namespace + "/" + d.Name
}

// Field is a part of a resource. The zero Field is the resource as a whole.
type Field struct {
	// Argument is the resource's argument, where ValuesArgument stands for every source of values.
	Argument string
	// Path is within the values.
	Path fieldpath.Path
}

// ValuesArgument is the Argument of a Helm value.
const ValuesArgument = "values"

// Whole reports whether the field is the release itself.
func (f Field) Whole() bool { return f.Argument == "" }

// Overlaps reports whether one field is, or lies within, the other.
func (f Field) Overlaps(other Field) bool {
	nested := f.Path.Covers(other.Path) || other.Path.Covers(f.Path)
	return f.Whole() || other.Whole() || f.Argument == other.Argument && nested
}

func (f Field) String() string {
	if len(f.Path) > 0 {
		return f.Path.String()
	}
	return f.Argument
}

// InputSource says how far the real apply may have had other inputs than our evaluation.
type InputSource int

// The degrees of doubt.
const (
	// FromCommit values follow from the commit and from --var alone.
	FromCommit InputSource = iota
	// Explicit values come from a named var file, TF_VAR_ or the workspace.
	Explicit
	// MayBeOverridden values come from a default or an auto var file that may have been overridden, from
	// another resource, or from a module whose version is not pinned.
	MayBeOverridden
)

// Mismatch is a field in which two versions of a release differ.
type Mismatch struct {
	Field
	// Want and Got are nil if absent. They may be secrets.
	Want, Got             any
	WantAbsent, GotAbsent bool
	Sensitive             bool
	// PartlyUnknown means that Want or Got is a string of which some parts could not be evaluated.
	PartlyUnknown bool

	InputSource InputSource
	// Variables and Files are the root variables and the files that Want depends on.
	Variables, Files []string
	// FromState means that it also depends on another resource, or on another Terragrunt unit's output.
	FromState bool
	// Modules holds the calls that it depends on, and whose version is not pinned.
	Modules []string
	// Location is the line that asks for Want, or nil.
	Location *Block
	// Ignored means that ignore_changes keeps Terraform from applying it.
	Ignored bool
	// Changed means that the field has changed since the baseline. LastEdit is the last commit that changed an object's.
	Changed  bool
	LastEdit Edit
	// Outdated means that state has what an earlier commit asked for, and no override is a likelier reason.
	Outdated bool
}

// Edit is a recent commit. It is zero if none was found.
type Edit struct {
	Commit string
	Time   time.Time
}

// Change is a field that the commit changed.
type Change struct {
	Mismatch
	// InState means that state has the new value.
	InState bool
}

// Unevaluated is something that could not be evaluated.
type Unevaluated struct {
	Field
	// Address is set for a gap.
	Address string
	// Reasons say what is unknown, in our own words.
	Reasons []string
	// Needs is what would make it known.
	Needs Need
	// Variables are those that are missing, for NeedsVariable.
	Variables []string
	Location  *Block
	// Changed means that it is not computed as it was at the baseline. Added means that the one commit which
	// changed it added it, and that state has a value there.
	Changed, Added bool
	// Ignored means that ignore_changes keeps Terraform from applying it.
	Ignored bool
}

// Need is what the user could supply to make an unknown value known.
type Need int

// The record of an apply answers everything, and the others may be closer at hand.
const (
	NeedsRecord Need = iota
	NeedsVariable
	NeedsVarFile
	NeedsModules
	NeedsWorkspaceName
	// NeedsFix is for an expression that Terraform would refuse, or that is beyond our limits.
	NeedsFix
)

// Orphan is a release that Terraform no longer manages.
type Orphan struct {
	Release *Release
	Address string
	// DroppedBy is the commit that stopped declaring it.
	DroppedBy string
}

// ResourceOf returns what the configuration says of a release, or nil.
func (c Configuration) ResourceOf(release *Release) *ConfiguredResource {
	at := slices.IndexFunc(c.Releases, func(d *ConfiguredResource) bool { return d.InState != nil && d.InState == release.InState })
	if at < 0 {
		return nil
	}
	return c.Releases[at]
}
