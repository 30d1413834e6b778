package tfstate

import (
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
)

// addNodeGroup adds an EKS managed node group, with any aws_autoscaling_schedule resources that resize it.
func addNodeGroup(state *evidence.State, r resource, all []resource) error {
	var attributes struct {
		Arn, Version string
		Cluster      string `json:"cluster_name"`
		Name         string `json:"node_group_name"`
		AMIType      string `json:"ami_type"`
		Scaling      []struct {
			Min     *int `json:"min_size"`
			Desired *int `json:"desired_size"`
			Max     *int `json:"max_size"`
		} `json:"scaling_config"`
		Template  []struct{ ID, Version string } `json:"launch_template"`
		Resources []struct {
			Groups []struct{ Name string } `json:"autoscaling_groups"`
		}
	}
	err := r.decode(&attributes)
	group := evidence.NodeGroupSpec{
		Address: r.address, Cluster: attributes.Cluster, Region: regionOf(attributes.Arn), Name: attributes.Name,
		Version: attributes.Version, CustomAMI: attributes.AMIType == "CUSTOM",
	}
	for _, scaling := range attributes.Scaling {
		group.Min, group.Desired, group.Max = scaling.Min, scaling.Desired, scaling.Max
	}
	for _, template := range attributes.Template {
		group.Template, group.TemplateVersion = template.ID, template.Version
	}
	for _, resources := range attributes.Resources {
		for _, autoScaling := range resources.Groups {
			group.Schedules = slices.Concat(group.Schedules, schedulesOf(autoScaling.Name, all))
		}
	}
	state.NodeGroups = append(state.NodeGroups, group)
	return err
}

// schedulesOf returns the scheduled actions of an Auto Scaling group.
func schedulesOf(autoScalingGroup string, all []resource) []evidence.ScalingSchedule {
	// The provider writes -1 for a size that the action leaves alone.
	bound := func(size *int) *int {
		if size == nil || *size < 0 {
			return nil
		}
		return size
	}
	var schedules []evidence.ScalingSchedule
	for _, r := range all {
		if r.kind != "aws_autoscaling_schedule" || r.deposed {
			continue
		}
		var attributes struct {
			Group string `json:"autoscaling_group_name"`
			Min   *int   `json:"min_size"`
			Max   *int   `json:"max_size"`
		}
		if r.decode(&attributes) == nil && attributes.Group == autoScalingGroup {
			schedules = append(schedules, evidence.ScalingSchedule{
				Address: r.address, Min: bound(attributes.Min), Max: bound(attributes.Max),
			})
		}
	}
	return schedules
}
