package evidence

// Refusal is a reason for which Terraform, a provider or Helm would refuse an apply.
type Refusal struct {
	Reason RefusalReason
	// Name is the name of the chart or of the release. For RenamedWithoutMove it is the resource's new address.
	Name string
	// Detail is the text of the error, which may hold a secret. For ChartVersionDiffers it is the chart's version.
	Detail string
	// TypeChange is set for TypeChanged.
	TypeChange *TypeChange
}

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
	// RenamedWithoutMove means that the resource has a new address, and that no moved block maps the old address to it.
	RenamedWithoutMove
	// TypeChanged means that the object is declared with a different resource type, and that no import block takes it
	// over.
	TypeChanged
)
