package nodegroup

import (
	"github.com/rollcall/rollcall/internal/evidence"
)

// Intended returns the spec in Terraform's state, adjusted for a comparison with another system's spec, which may be nil.
// It leaves out the desired size, because an autoscaler may change that. If the other system has a minimum or maximum size
// that one of Terraform's scaling schedules sets, that size counts as intended.
func (v View) Intended(other *evidence.NodeGroupSpec) evidence.NodeGroupSpec {
	spec := v.Terraform
	spec.Desired = nil
	if other == nil {
		return spec
	}
	for _, schedule := range spec.Schedules {
		if sameSize(schedule.Min, other.Min) {
			spec.Min = other.Min
		}
		if sameSize(schedule.Max, other.Max) {
			spec.Max = other.Max
		}
	}
	return spec
}

func sameSize(a, b *int) bool { return a != nil && b != nil && *a == *b }

// Bounds returns the fewest and the most Nodes that the group may have. Only AWS knows which scaling schedule is in force,
// so if AWS was not read, the bounds are wide enough for every schedule.
func (v View) Bounds() (minimum, maximum *int) {
	spec := v.Intended(v.AWS)
	minimum, maximum = spec.Min, spec.Max
	if v.AWS != nil {
		return minimum, maximum
	}
	for _, schedule := range spec.Schedules {
		if minimum != nil && schedule.Min != nil {
			minimum = new(min(*minimum, *schedule.Min))
		}
		if maximum != nil && schedule.Max != nil {
			maximum = new(max(*maximum, *schedule.Max))
		}
	}
	return minimum, maximum
}

// SchedulesChangingBounds returns the addresses of the scaling schedules that change the group's minimum or maximum size.
func (v View) SchedulesChangingBounds() []string {
	var addresses []string
	for _, schedule := range v.Terraform.Schedules {
		if Differences(v.Terraform, evidence.NodeGroupSpec{Min: schedule.Min, Max: schedule.Max}) != "" {
			addresses = append(addresses, schedule.Address)
		}
	}
	return addresses
}
