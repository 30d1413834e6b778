package tfstate

import (
	"reflect"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
)

func TestANodeGroupTakesItsOwnSchedules(t *testing.T) {
	state := parse(t, `{"version": 4, "resources": [
  {"mode": "managed", "type": "aws_eks_node_group", "name": "main", "instances": [{"attributes":
    {"ami_type": "CUSTOM", "resources": [{"autoscaling_groups": [{"name": "eks-main"}]}]}}]},
  {"mode": "managed", "type": "aws_autoscaling_schedule", "name": "night", "instances": [
    {"index_key": 0, "attributes": {"autoscaling_group_name": "eks-main", "min_size": 0, "max_size": -1}},
    {"index_key": 1, "attributes": {"autoscaling_group_name": "eks-other", "min_size": 5, "max_size": 5}}]}]}`)
	want := []evidence.NodeGroupSpec{{
		Address: "aws_eks_node_group.main", CustomAMI: true,
		Schedules: []evidence.ScalingSchedule{{Address: "aws_autoscaling_schedule.night[0]", Min: new(0)}},
	}}
	if !reflect.DeepEqual(state.NodeGroups, want) {
		t.Errorf("got %+v, want %+v", state.NodeGroups, want)
	}
}
