package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/schema"
)

// schemaOf returns a resource's schema. custom is true if the schema is not built in and had to be requested from the
// cluster.
func (c *Client) schemaOf(ctx context.Context, resource Resource) (node *schema.Node, custom bool, err error) {
	if node := schema.Builtin(resource.APIVersion, resource.Kind); node != nil {
		return node, false, nil
	}
	document, err := c.schemas.Get(resource.APIVersion, func() (*schema.Document, error) {
		body, err := c.readOpenAPI(ctx, resource)
		if err != nil {
			return nil, err
		}
		return schema.ParseOpenAPI(body)
	})
	if err != nil {
		return nil, true, c.schemaProblem(resource, err)
	}
	return document.Kind(resource.Kind), true, nil
}

// Definition returns the cluster's whole OpenAPI schema of a resource. Its value is nil if the cluster publishes none,
// as with some aggregated APIs.
func (c *Client) Definition(ctx context.Context, resource Resource) evidence.Fetched[*schema.Definition] {
	definition, err := c.definitions.Get(resource, func() (*schema.Definition, error) {
		document, err := c.documents.Get(resource.APIVersion, func() (schema.Definitions, error) {
			body, err := c.readOpenAPI(ctx, resource)
			if err != nil {
				return nil, err
			}
			return schema.ParseDefinitions(body)
		})
		if err != nil {
			return nil, err
		}
		definition, _, err := document.Kind(kubeschema.FromAPIVersionAndKind(resource.APIVersion, resource.Kind))
		return definition, err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return evidence.Fetched[*schema.Definition]{Problem: c.schemaProblem(resource, err)}
	}
	return evidence.Found(definition)
}

// readOpenAPI returns the OpenAPI document of a resource's group and version.
func (c *Client) readOpenAPI(ctx context.Context, resource Resource) ([]byte, error) {
	prefix := "/openapi/v3/apis/"
	if resource.Group() == "" {
		prefix = "/openapi/v3/api/"
	}
	return c.read(ctx, prefix+resource.APIVersion, nil, "application/json")
}

func (c *Client) schemaProblem(resource Resource, err error) *evidence.Problem {
	summary := fmt.Sprintf("The schema of %s could not be read from cluster %s", resource.APIVersion, c.Cluster.Name)
	return evidence.RequestProblem(summary, err)
}
