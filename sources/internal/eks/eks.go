// Package eks reads managed node groups and add-ons from the EKS API. Groups reads the former, and DescribeAddons the
// latter. It is used only with --aws.
package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	awseks "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/parallel"
)

// LoadConfig finds AWS credentials and endpoints. config.LoadDefaultConfig is one.
type LoadConfig func(context.Context, ...func(*config.LoadOptions) error) (aws.Config, error)

// connect returns an EKS client that follows rollcall's retry policy instead of the SDK's.
func connect(ctx context.Context, load LoadConfig, region string, network httpx.Network) (*awseks.Client, error) {
	// The SDK can apply AWS_CA_BUNDLE only to an HTTP client of its own type.
	direct := awshttp.NewBuildableClient().WithTimeout(network.IdleTimeout)
	settings, err := load(ctx, config.WithRegion(region), config.WithHTTPClient(direct))
	if err != nil {
		return nil, evidence.RequestProblem("The AWS configuration cannot be used", err)
	}
	retrying := network.Transport()
	retrying.Base = httpx.Func(cmp.Or[aws.HTTPClient](settings.HTTPClient, direct).Do)
	return awseks.NewFromConfig(settings, func(o *awseks.Options) {
		o.HTTPClient, o.Retryer, o.RetryMaxAttempts = &http.Client{Transport: retrying}, aws.NopRetryer{}, 0
	}), nil
}

// Groups reads those managed node groups of a cluster for which wanted reports true. It does not describe the others,
// because IAM may deny access to the groups of other teams.
func Groups(
	ctx context.Context, load LoadConfig, cluster, region string, wanted func(name string) bool, network httpx.Network,
) ([]evidence.NodeGroupSpec, error) {
	client, err := connect(ctx, load, region, network)
	if err != nil {
		return nil, err
	}
	var names []string
	for pages := awseks.NewListNodegroupsPaginator(client, &awseks.ListNodegroupsInput{ClusterName: &cluster}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err == nil && page.Nodegroups == nil {
			err = errNotEKS
		}
		if err != nil {
			return nil, nodeGroupProblem(err, cluster, "eks:ListNodegroups")
		}
		names = append(names, page.Nodegroups...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !wanted(name) })
	type described struct {
		group *types.Nodegroup
		since time.Time
		err   error
	}
	var groups []evidence.NodeGroupSpec
	results := parallel.Map(names, func(name string) described {
		out, err := client.DescribeNodegroup(ctx, &awseks.DescribeNodegroupInput{ClusterName: &cluster, NodegroupName: &name})
		if err != nil || out.Nodegroup == nil {
			return described{err: err}
		}
		return described{group: out.Nodegroup, since: statusSince(ctx, client, cluster, out.Nodegroup)}
	})
	for _, d := range results {
		if d.group == nil {
			return nil, nodeGroupProblem(cmp.Or(d.err, errNotEKS), cluster, "eks:DescribeNodegroup")
		}
		spec := toNodeGroupSpec(d.group)
		spec.StatusSince = d.since
		groups = append(groups, spec)
	}
	return groups, nil
}

// errNotEKS is for a successful response that lacks what EKS always includes, as one from a proxy might.
var errNotEKS = errors.New("the reply is not what EKS sends")

func nodeGroupProblem(err error, cluster, action string) *evidence.Problem {
	var response *awshttp.ResponseError
	switch {
	case isDenied(err):
		return &evidence.Problem{
			Summary: fmt.Sprintf("AWS denied %s on cluster %s", action, cluster),
			Hint:    "Allow eks:ListNodegroups and eks:DescribeNodegroup to the role that runs rollcall.",
		}
	case errors.As(err, &response) && response.HTTPStatusCode() == http.StatusNotFound:
		return &evidence.Problem{
			Summary: fmt.Sprintf("AWS did not find cluster %s, or one of its node groups", cluster),
			Hint:    "Check that the credentials are for the cluster's account.",
		}
	}
	return evidence.RequestProblem("AWS could not be asked for the node groups of cluster "+cluster, err)
}

func toNodeGroupSpec(group *types.Nodegroup) evidence.NodeGroupSpec {
	size := func(n *int32) *int {
		if n == nil {
			return nil
		}
		return new(int(*n))
	}
	scaling := cmp.Or(group.ScalingConfig, &types.NodegroupScalingConfig{})
	template := cmp.Or(group.LaunchTemplate, &types.LaunchTemplateSpecification{})
	spec := evidence.NodeGroupSpec{
		Cluster: aws.ToString(group.ClusterName), Name: aws.ToString(group.NodegroupName), Version: aws.ToString(group.Version),
		Min: size(scaling.MinSize), Desired: size(scaling.DesiredSize), Max: size(scaling.MaxSize),
		Template: aws.ToString(template.Id), TemplateVersion: aws.ToString(template.Version),
		Status: string(group.Status), Modified: aws.ToTime(group.ModifiedAt), CustomAMI: group.AmiType == types.AMITypesCustom,
	}
	for _, issue := range cmp.Or(group.Health, &types.NodegroupHealth{}).Issues {
		text := fmt.Sprintf("%s: %s (%s)", issue.Code, aws.ToString(issue.Message), strings.Join(issue.ResourceIds, ", "))
		spec.Issues = append(spec.Issues, strings.TrimSuffix(text, " ()"))
	}
	return spec
}
