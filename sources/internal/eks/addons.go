package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	awseks "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/smithy-go"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/internal/parallel"
)

// DescribeAddons sets the AWS field of each add-on to what EKS reports about it. All the add-ons must be in one
// cluster. It makes one request for each, because EKS has no call that describes several.
func DescribeAddons(ctx context.Context, load LoadConfig, addons []*evidence.Addon, network httpx.Network) {
	cluster := addons[0].Terraform.Cluster
	client, connectErr := connect(ctx, load, addons[0].Terraform.Region, network)
	parallel.Each(addons, func(addon *evidence.Addon) {
		if connectErr != nil {
			addon.AWS.Problem = evidence.AsProblem(connectErr)
			return
		}
		spec, err := describeAddon(ctx, client, cluster, addon.Terraform.Name)
		switch {
		case err == nil:
			addon.AWS = evidence.Found(spec)
		case isDenied(err):
			addon.AWSDenied, addon.AWS.Problem = true, &evidence.Problem{
				Summary: "AWS denied eks:DescribeAddon on cluster " + cluster,
				Hint:    "Allow eks:DescribeAddon to the role that runs rollcall.",
			}
		case !isNotFound(err):
			addon.AWS.Problem = evidence.RequestProblem("AWS could not be asked for the add-ons of cluster "+cluster, err)
		case lacksCluster(ctx, client, cluster):
			addon.AWS.Problem = &evidence.Problem{
				Summary: "AWS did not find cluster " + cluster,
				Hint:    "Check that the credentials are for the cluster's account.",
			}
		default:
			addon.AWS = evidence.Found[*evidence.AddonSpec](nil)
		}
	})
}

// lacksCluster reports whether the cluster itself does not exist. EKS returns the same error for a missing cluster as
// for a missing add-on, so that takes another request.
func lacksCluster(ctx context.Context, client *awseks.Client, cluster string) bool {
	_, err := client.ListAddons(ctx, &awseks.ListAddonsInput{ClusterName: &cluster})
	return isNotFound(err)
}

func describeAddon(ctx context.Context, client *awseks.Client, cluster, name string) (*evidence.AddonSpec, error) {
	out, err := client.DescribeAddon(ctx, &awseks.DescribeAddonInput{ClusterName: &cluster, AddonName: &name})
	if err != nil || out.Addon == nil || out.Addon.Status == "" {
		return nil, cmp.Or(err, errNotEKS)
	}
	addon := out.Addon
	spec := &evidence.AddonSpec{
		Cluster: cluster, Name: name, Version: aws.ToString(addon.AddonVersion),
		Role: aws.ToString(addon.ServiceAccountRoleArn), PodIdentityCount: new(len(addon.PodIdentityAssociations)),
		Status: string(addon.Status), Modified: aws.ToTime(addon.ModifiedAt),
	}
	if addon.NamespaceConfig != nil {
		spec.Namespace = aws.ToString(addon.NamespaceConfig.Namespace)
	}
	for _, issue := range cmp.Or(addon.Health, &types.AddonHealth{}).Issues {
		spec.Issues = append(spec.Issues, evidence.AddonIssue{Code: string(issue.Code), Message: aws.ToString(issue.Message)})
	}
	// The parser's error is left out, because it would quote values that may be sensitive.
	if yaml.Unmarshal([]byte(aws.ToString(addon.ConfigurationValues)), &spec.Configuration) != nil {
		return nil, fmt.Errorf("the configuration of %s is neither JSON nor YAML", name)
	}
	return spec, nil
}

func isDenied(err error) bool {
	var refusal smithy.APIError
	return errors.As(err, &refusal) && refusal.ErrorCode() == "AccessDeniedException"
}

// isNotFound reports whether EKS itself said that something does not exist. Any other 404 may come from a proxy.
func isNotFound(err error) bool {
	var notFound *types.ResourceNotFoundException
	return errors.As(err, &notFound)
}
