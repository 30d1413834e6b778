// Package eks reads managed node groups from the EKS API.
package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	awseks "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/smithy-go"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// Groups reads every managed node group of a cluster, with the credentials that the AWS CLI would use.
func Groups(ctx context.Context, cluster, region string, patience time.Duration) ([]evidence.NodeGroupSpec, error) {
	const attempts = 5
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(region),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(patience)),
		config.WithRetryer(func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) { o.MaxAttempts, o.MaxBackoff = attempts, patience/15 })
		}))
	if err != nil {
		return nil, httpx.Problem("The AWS configuration cannot be used", err)
	}
	client := awseks.NewFromConfig(settings)
	var names []string
	for pages := awseks.NewListNodegroupsPaginator(client, &awseks.ListNodegroupsInput{ClusterName: &cluster}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err == nil && page.Nodegroups == nil {
			err = errNotEKS
		}
		if err != nil {
			return nil, problem(err, cluster, "eks:ListNodegroups")
		}
		names = append(names, page.Nodegroups...)
	}
	groups, failures := make([]evidence.NodeGroupSpec, len(names)), make([]error, len(names))
	positions := make([]int, len(names))
	for i := range positions {
		positions[i] = i
	}
	parallel.Each(positions, func(i int) {
		described, err := client.DescribeNodegroup(ctx, &awseks.DescribeNodegroupInput{ClusterName: &cluster, NodegroupName: &names[i]})
		if err == nil && described.Nodegroup == nil {
			err = errNotEKS
		}
		if failures[i] = err; err == nil {
			groups[i] = convert(described.Nodegroup)
		}
	})
	if err := cmp.Or(failures...); err != nil {
		return nil, problem(err, cluster, "eks:DescribeNodegroup")
	}
	return groups, nil
}

var errNotEKS = errors.New("the reply is not what EKS sends")

func problem(err error, cluster, action string) *evidence.Problem {
	var refusal smithy.APIError
	var response *awshttp.ResponseError
	switch {
	case errors.As(err, &refusal) && refusal.ErrorCode() == "AccessDeniedException":
		return &evidence.Problem{Summary: fmt.Sprintf("AWS denied %s on cluster %s", action, cluster), Remedy: "Allow eks:ListNodegroups and eks:DescribeNodegroup to the role that runs rollcall."}
	case errors.As(err, &response) && response.HTTPStatusCode() == http.StatusNotFound:
		return &evidence.Problem{Summary: fmt.Sprintf("AWS did not find cluster %s, or one of its node groups", cluster), Remedy: "Check that the credentials are for the cluster's account."}
	}
	return httpx.Problem("AWS could not be asked for the node groups of cluster "+cluster, err)
}

func convert(group *types.Nodegroup) evidence.NodeGroupSpec {
	size := func(n *int32) *int {
		if n == nil {
			return nil
		}
		return new(int(*n))
	}
	scaling, template := cmp.Or(group.ScalingConfig, &types.NodegroupScalingConfig{}), cmp.Or(group.LaunchTemplate, &types.LaunchTemplateSpecification{})
	spec := evidence.NodeGroupSpec{
		Cluster: aws.ToString(group.ClusterName), Name: aws.ToString(group.NodegroupName), Version: aws.ToString(group.Version),
		Min: size(scaling.MinSize), Desired: size(scaling.DesiredSize), Max: size(scaling.MaxSize),
		Template: aws.ToString(template.Id), TemplateVersion: aws.ToString(template.Version),
		Status: string(group.Status), Modified: aws.ToTime(group.ModifiedAt),
	}
	for _, issue := range cmp.Or(group.Health, &types.NodegroupHealth{}).Issues {
		spec.Issues = append(spec.Issues, strings.TrimSuffix(fmt.Sprintf("%s: %s (%s)", issue.Code, aws.ToString(issue.Message), strings.Join(issue.ResourceIds, ", ")), " ()"))
	}
	return spec
}
