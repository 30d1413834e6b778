package nodegroup

import (
	"github.com/rollcall/rollcall/internal/evidence"
)

// Intended is Terraform's spec, for comparison with another system's, which may be nil. It has no
// desired size, which is an autoscaler's to change. Where the other has a bound that one of
// Terraform's own schedules sets, that is the intended one.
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

// Bounds returns how few and how many Nodes the group may have. Only AWS knows which schedule is
// in force, so without it they span all of them.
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

// MovingSchedules names the schedules that set other bounds than the group's own.
func (v View) MovingSchedules() []string {
	var addresses []string
	for _, schedule := range v.Terraform.Schedules {
		if Differences(v.Terraform, evidence.NodeGroupSpec{Min: schedule.Min, Max: schedule.Max}) != "" {
			addresses = append(addresses, schedule.Address)
		}
	}
	return addresses
}
