package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/fieldpath"
)

// Configuration is the result of evaluating the Terraform code at the commit, and comparing it with state. It shows
// whether the commit was applied, and what the commit changed.
type Configuration struct {
	ReadStatus
	// Dir is the path of the Terraform root within the repository.
	Dir string
	// Empty means that Dir holds no Terraform files, so nothing was compared.
	Empty bool
	// Unrelated means that no recent version of Dir declares any of the resources in state. The state probably belongs
	// to another root, so nothing was compared.
	Unrelated bool
	// Planned means that the configured values were taken from a Terraform plan that the user supplied, and not from
	// rollcall's own evaluation of the code.
	Planned bool
	// Terragrunt and OpenTofu mean that the configuration is applied with that program.
	Terragrunt, OpenTofu bool
	// Vars holds the names of the variables that were set with --var.
	Vars []string
	// VarFiles names the var files that were used, relative to the root.
	VarFiles []string
	// Unset names the root variables for which rollcall was given no value, whether or not they have a default.
	Unset []string
	// Secrets holds the strings that the configuration marks as sensitive.
	Secrets []string

	// Releases holds the helm_release resources. Resources holds the other resources that write to a cluster.
	Releases, Resources []*ConfiguredResource
	// Others holds the comparisons of everything else: node groups, the resources that releases and objects refer to,
	// provider configurations, and the arguments that Releases and Resources do not cover. A difference here also shows
	// that the commit was not applied. Reports never print these values, because rollcall cannot tell which of them are
	// secrets.
	Others []*ConfiguredResource
	// ChangesInfrastructure means that a node group, or another resource that the cluster depends on, has changed since the baseline.
	ChangesInfrastructure bool
	// Gaps lists the blocks and var files that could not be evaluated, and that no resource in state belongs to. If a
	// resource in state does belong to such a block, the block is listed in that resource's Unevaluated instead.
	Gaps []Unevaluated
	// Orphans lists the releases that an earlier commit declared, and that are still installed although state does not
	// have them.
	Orphans []Orphan
	// OlderModules lists the module calls for which state matches an older version of the module than the next
	// `terraform init` will download.
	OlderModules []ModuleVersion

	// Later is the number of commits on the branch after the commit.
	Later int
	// Reverted means that those later commits undo all of the commit's changes to the watched files.
	Reverted bool
	// Reach says whether the commit changed any file that the root uses.
	Reach Reach
}

// Compared reports whether state was compared with a configuration.
func (c Configuration) Compared() bool { return c.WasRead() && c.Dir != "" && !c.Empty && !c.Unrelated }

// ModuleVersion describes a call of a remote module whose version is not pinned, such as one with the constraint "~>
// 1.0" or with a git branch as its ref.
type ModuleVersion struct {
	// Call is the address of the module call. It is empty for the source of a Terragrunt unit.
	Call string
	// Applied is the version that state matches. Newest is the version that `terraform init` would download in a fresh
	// checkout.
	Applied, Newest string
	// Commits means that Applied and Newest are git commits, and not version numbers from a registry.
	Commits bool
}

// String says which version is deployed, and what the next apply will do about it.
func (m ModuleVersion) String() string {
	noun, applied, newest := "version", m.Applied, m.Newest
	if m.Commits {
		noun, applied, newest = "commit", Short(applied), Short(newest)
	}
	return fmt.Sprintf(
		"State agrees with %s %s of %s. The next `init` in a fresh checkout will take %s, and the apply after it will differ.",
		noun, applied, cmp.Or(m.Call, "the unit's source"), newest)
}

// ConfiguredResource compares one Terraform resource in the configuration with the same resource in state. There is one
// for each resource that appears at the commit, at the baseline or in state.
type ConfiguredResource struct {
	Address string
	// Type is empty for a helm_release.
	Type string
	// Object is set for a resource that writes a Kubernetes object directly, such as a kubectl_manifest. The paths in
	// Mismatches and Changes then lead into that object, and not into Helm values.
	Object *ConfiguredObject
	// Namespace and Name come from state, or else from the configuration. They are empty if neither gives them.
	Namespace, Name string
	// Block is where the resource is declared. It is nil if the commit does not declare the resource.
	Block *Block
	// InState is nil unless the resource is a helm_release that state has.
	InState *ReleaseInState

	// Compared is the number of arguments and values that could be evaluated and compared.
	Compared int
	// Mismatches lists the fields in which state differs from the configuration. If Later is set, the configuration is
	// that of the later commit.
	Mismatches []Mismatch
	// Unevaluated lists the fields that rollcall could not evaluate, and so could not compare.
	Unevaluated []Unevaluated
	// Later is set if state matches a later commit of the branch better than the commit. It is that commit's SHA.
	Later string
	// Earlier is set if state matches an earlier commit in every field. It is that commit's SHA.
	Earlier string
	// IntroducedBy is the SHA of the commit that made the change which state lacks. It is empty if no recent commit did.
	IntroducedBy string

	// Changes lists the fields whose configured value has changed since the baseline.
	Changes []Change
	// Overridden lists the Helm values whose change has no effect, because a set block overrides them.
	Overridden []Override
	// Unsent lists the write-only arguments whose change the provider will not send.
	Unsent []Unsent
	// Removed is set only for a release with reuse_values. It lists the values that were deleted from the
	// configuration, which Helm keeps nevertheless. Each entry's Got is the value before the deletion.
	Removed []Mismatch
	// Tainted means that the resource has changed since the baseline, and that state marks it as tainted. Terraform
	// does that when creating a resource fails.
	Tainted bool
	// Forgotten means that a removed block with destroy = false takes the resource out of state, and leaves it in the
	// cluster.
	Forgotten bool
	// TypeChange is set if the commit declares the same Kubernetes object with a different resource type than state
	// has.
	TypeChange *TypeChange
	// Reverted means that later commits undo all of Changes.
	Reverted bool
	// Effect is what the commit does to the resource's Kubernetes objects. It is nil if the commit did not change the
	// resource.
	Effect *Effect
	// Inputs holds the configured values that Mismatches and Changes quote, so that the secrets among them can be
	// redacted.
	Inputs Inputs
}

// Override is a change to a Helm value that has no effect. The value was edited in the argument "values", but a set
// block, which has precedence, sets the same value.
type Override struct {
	Path fieldpath.Path
	// Argument is the argument that overrides the value, such as "set", and Location is where it is written.
	Argument string
	Location *Block
}

// Unsent is a write-only argument, such as set_wo, that a commit changed without also raising its revision argument,
// such as set_wo_revision. Terraform does not store write-only values, so the provider does not notice the change.
type Unsent struct {
	Argument, Commit string
	// Known means that rollcall could evaluate the argument both before and after the commit, so the value has
	// certainly changed. Otherwise only the expression is known to have changed.
	Known    bool
	Location *Block
}

// Noun returns the word that messages use for the resource.
func (r *ConfiguredResource) Noun() string {
	if r.Type == "" || r.Type == "helm_release" {
		return "release"
	}
	return "resource"
}

// ID returns NAMESPACE/NAME for a release whose namespace and name are known. Otherwise it returns the Terraform
// address.
func (r *ConfiguredResource) ID() string {
	if r.Type != "" || r.Namespace == "" || r.Name == "" {
		return r.Address
	}
	return r.Namespace + "/" + r.Name
}

// Field identifies an argument of a Terraform resource, or a value inside an argument. The zero Field is the resource
// as a whole.
type Field struct {
	// Argument is the name of the argument. For a Helm value it is ValuesArgument, whether the value comes from
	// "values" or from a set block.
	Argument string
	// Path leads to a Helm value, or to a field of the resource's object. It is empty for the whole argument.
	Path fieldpath.Path
}

// ValuesArgument is the Argument of a Helm value.
const ValuesArgument = "values"

// IsWholeResource reports whether the field is the resource as a whole. A mismatch in that field means that the resource exists
// on one side only.
func (f Field) IsWholeResource() bool { return f.Argument == "" }

// Overlaps reports whether two fields are the same, or one contains the other.
func (f Field) Overlaps(other Field) bool {
	nested := f.Path.Covers(other.Path) || other.Path.Covers(f.Path)
	return f.IsWholeResource() || other.IsWholeResource() || f.Argument == other.Argument && nested
}

func (f Field) String() string {
	if len(f.Path) > 0 {
		return f.Path.String()
	}
	return f.Argument
}

// InputSource says where the inputs of an evaluated value came from. That decides how sure rollcall can be that the
// real apply computed the same value.
type InputSource int

// The input sources, from the most certain to the least.
const (
	// FromCommit values depend only on the files of the commit and on --var.
	FromCommit InputSource = iota
	// Explicit values depend on a var file that the user named, a TF_VAR_ variable or a workspace variable.
	Explicit
	// MayBeOverridden values depend on something that may have been different in the real apply: a variable's default,
	// an auto-loaded var file, another resource, or a module whose version is not pinned.
	MayBeOverridden
)

// Mismatch is a field in which two versions of a resource differ. Usually these are the configuration (Want) and state
// (Got).
type Mismatch struct {
	Field
	// Want and Got are the two values. Either may be a secret.
	Want, Got any
	// WantAbsent and GotAbsent mean that the field does not exist on that side. The value is then nil.
	WantAbsent, GotAbsent bool
	// Sensitive means that Terraform treats the value as sensitive.
	Sensitive bool
	// PartlyUnknown means that Want or Got is a string of which some parts could not be evaluated.
	PartlyUnknown bool

	// InputSource says how certain it is that the real apply computed Want too.
	InputSource InputSource
	// Variables and Files are the root variables and the files that Want depends on.
	Variables, Files []string
	// FromState means that Want also depends on an attribute of another resource, or on the output of another
	// Terragrunt unit.
	FromState bool
	// Modules lists the module calls that Want depends on and whose version is not pinned.
	Modules []string
	// Location is the line of the configuration that sets Want, or nil.
	Location *Block
	// Ignored means that ignore_changes keeps Terraform from applying this field.
	Ignored bool
	// Changed means that the field's configured value has changed since the baseline.
	Changed bool
	// LastEdit is the last commit that changed the field. It is looked up only for the fields of a Kubernetes object,
	// and for ConfiguredResource.Removed.
	LastEdit Edit
	// Outdated means that state has the value which an earlier commit configured. A missed apply then explains the
	// mismatch better than an input that rollcall was not given.
	Outdated bool
}

// Edit identifies the commit that changed a field. It is the zero value if no recent commit did.
type Edit struct {
	Commit string
	Time   time.Time
}

// Change is a field whose configured value has changed since the baseline. Want is the new value, and Got is the value
// at the baseline.
type Change struct {
	Mismatch
	// InState means that state has the new value.
	InState bool
}

// Unevaluated is a field, a block or a file of the configuration that rollcall could not evaluate.
type Unevaluated struct {
	Field
	// Address identifies the block. It is set only in Configuration.Gaps.
	Address string
	// Reasons say why the value is unknown. They are rollcall's own words, and are safe to show.
	Reasons []string
	// Needs is what the user could supply to settle the question.
	Needs Need
	// Variables names the variables that have no value, when Needs is NeedsVariable.
	Variables []string
	Location  *Block
	// Changed means that the expression, or something that it depends on, has changed since the baseline.
	Changed bool
	// Added means that the field was added since the baseline, has not been edited again, and has a value in state.
	// Only an apply of the addition can have put that value there.
	Added bool
	// Ignored means that ignore_changes keeps Terraform from applying this field.
	Ignored bool
}

// Need is what the user could supply so that a value which rollcall cannot evaluate does not block the proof.
type Need int

// A record of the apply settles every case. The other needs name something that may be easier to supply.
const (
	// NeedsRecord means that only a record of the apply, such as --apply-result, would help.
	NeedsRecord Need = iota
	// NeedsVariable means that a root variable has no value.
	NeedsVariable
	// NeedsVarFile means that the commit changed a var file, and that rollcall was not told whether the apply uses it.
	NeedsVarFile
	// NeedsModules means that the source of a module could not be read.
	NeedsModules
	// NeedsWorkspaceName means that the value depends on terraform.workspace, which is not known.
	NeedsWorkspaceName
	// NeedsFix means that Terraform would reject the expression, or that it exceeds the limits of rollcall's evaluator.
	NeedsFix
)

// Orphan is a Helm release that is still installed, although it is in neither the configuration nor state.
type Orphan struct {
	Release *Release
	Address string
	// DroppedBy is the SHA of the commit that removed the release from the configuration.
	DroppedBy string
}

// ResourceOf returns the entry of Releases that belongs to a release, or nil.
func (c Configuration) ResourceOf(release *Release) *ConfiguredResource {
	at := slices.IndexFunc(c.Releases, func(r *ConfiguredResource) bool { return r.InState != nil && r.InState == release.InState })
	if at < 0 {
		return nil
	}
	return c.Releases[at]
}
