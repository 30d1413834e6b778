package eks

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awseks "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/rollcall/rollcall/internal/parallel"
)

// statusSince returns when the creation or update of a node group began, or the zero time if none is in progress.
// Permission to read updates is optional, so a failed request only leaves the time unknown.
func statusSince(ctx context.Context, client *awseks.Client, cluster string, group *types.Nodegroup) time.Time {
	if group.Status == types.NodegroupStatusCreating {
		return aws.ToTime(group.CreatedAt)
	}
	if group.Status != types.NodegroupStatusUpdating {
		return time.Time{}
	}
	// Read only one page, to limit the cost for a group with years of updates.
	list, err := client.ListUpdates(ctx, &awseks.ListUpdatesInput{Name: &cluster, NodegroupName: group.NodegroupName})
	if err != nil {
		return time.Time{}
	}
	starts := parallel.Map(list.UpdateIds, func(id string) time.Time {
		input := &awseks.DescribeUpdateInput{Name: &cluster, NodegroupName: group.NodegroupName, UpdateId: &id}
		out, err := client.DescribeUpdate(ctx, input)
		if err != nil || out.Update == nil || out.Update.Status != types.UpdateStatusInProgress {
			return time.Time{}
		}
		return aws.ToTime(out.Update.CreatedAt)
	})
	var since time.Time
	for _, began := range starts {
		if began.After(since) {
			since = began
		}
	}
	return since
}
