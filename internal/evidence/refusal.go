package evidence

// Refusal is a reason for which Terraform, a provider or Helm would refuse an apply.
type Refusal struct {
	Reason RefusalReason
	// Name is the name of the chart, release, variable or reference that is refused. For RenamedWithoutMove it is the
	// resource's new address.
	Name string
	// Detail is the text of the error, which may hold a secret. For ChartVersionDiffers it is the chart's version.
	Detail string
	// TypeChange is set for TypeChanged.
	TypeChange *TypeChange
	// Nearest lists the names or versions that exist, and that are closest to one that does not.
	Nearest []string
	// UnlessSet names root variables that the apply may be given other values for than rollcall has, and IfGiven is a var
	// file that the apply may not be given. The refusal is certain only if both are empty.
	UnlessSet []string
	IfGiven   string
}

// IsCertain reports whether the refusal holds whatever inputs the apply has.
func (r Refusal) IsCertain() bool { return len(r.UnlessSet) == 0 && r.IfGiven == "" }

// RefusalReason is a kind of Refusal.
type RefusalReason int

const (
	// InvalidValues means that the provider cannot parse or merge the values.
	InvalidValues RefusalReason = iota
	// ChartDoesNotLoad means that the chart's files are not a valid chart.
	ChartDoesNotLoad
	// ChartDoesNotRender means that a template fails, or that the values do not fit the chart's schema.
	ChartDoesNotRender
	// ChartVersionDiffers means that the argument "version" differs from the version of the local chart.
	ChartVersionDiffers
	// ReleaseNameTaken means that Helm already has a release of that name, which state does not know about.
	ReleaseNameTaken
	// InvalidReleaseName means that Helm does not allow the name of the release.
	InvalidReleaseName
	// RenamedWithoutMove means that the resource has a new address, and that no moved block maps the old address to it.
	RenamedWithoutMove
	// TypeChanged means that the object is declared with a different resource type, and that no import block takes it
	// over.
	TypeChanged
	// ChartNotInRepository means that the repository has no chart of that name.
	ChartNotInRepository
	// VersionNotInRepository means that the repository has the chart, but no version that the release allows.
	VersionNotInRepository

	// The remaining reasons are those for which Terraform itself refuses to plan.

	// InvalidSyntax means that a file cannot be parsed, or declares something twice.
	InvalidSyntax
	// ModuleNotFound means that the directory of a local module does not exist.
	ModuleNotFound
	// UndeclaredInput means that a module call sets an input which the module does not declare.
	UndeclaredInput
	// MissingInput means that a module call does not set an input which has no default.
	MissingInput
	// MissingVariable means that a root variable has neither a default nor a value.
	MissingVariable
	// WrongType means that a variable's value or default does not fit its type.
	WrongType
	// ValidationFails means that the condition of a variable's validation block is false.
	ValidationFails
	// PreconditionFails means that the condition of a precondition block is false.
	PreconditionFails
	// UndeclaredReference means that an expression refers to something that is not declared.
	UndeclaredReference
	// InvalidExpression means that evaluating an expression gives an error, or that count or for_each has a value that
	// it does not accept.
	InvalidExpression
	// DestroyPrevented means that the plan would delete or replace a resource that has prevent_destroy. It is given only
	// for a resource that writes no Kubernetes object. For the others, see Forecast.Protected.
	DestroyPrevented
)
