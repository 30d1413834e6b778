package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

const pageSize = "500"

// Query says which objects to read.
type Query struct {
	Resource       Resource
	Namespace      string
	Labels, Fields string
	// MetadataOnly leaves out everything but the objects' metadata.
	MetadataOnly bool
	// Cached lets the API server answer from memory, which may be behind. It spares a server with
	// an older etcd from reading a whole namespace to apply a selector.
	Cached bool
}

// StatusError is an answer other than 200.
type StatusError struct {
	Code   int
	status metav1.Status
}

func (e *StatusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", e.Code, http.StatusText(e.Code), e.status.Message), ": ")
}

var errNotKubernetes = errors.New("the reply is not what an API server sends")

func (c *Client) read(ctx context.Context, path string, query url.Values, accept string) ([]byte, error) {
	select {
	case c.inFlight <- struct{}{}:
		defer func() { <-c.inFlight }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	address := c.base.JoinPath(path)
	address.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", accept)
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		failure := &StatusError{Code: resp.StatusCode}
		_ = json.Unmarshal(body, &failure.status) // a proxy's error page has no status
		return nil, failure
	}
	return body, err
}

func (q Query) path() string {
	path := "/apis/" + q.Resource.APIVersion
	if q.Resource.Group() == "" {
		path = "/api/" + q.Resource.APIVersion
	}
	if q.Resource.Namespaced && q.Namespace != "" {
		path += "/namespaces/" + url.PathEscape(q.Namespace)
	}
	return path + "/" + q.Resource.Plural
}

func (q Query) accept(kind string) string {
	if q.MetadataOnly {
		return "application/json;as=" + kind + ";g=meta.k8s.io;v=v1,application/json"
	}
	return "application/json"
}

// List reads every page of a list.
func List[T any](ctx context.Context, c *Client, q Query) ([]T, error) {
	var items []T
	parameters := url.Values{"limit": {pageSize}}
	if q.Cached {
		parameters = url.Values{"resourceVersion": {"0"}}
	}
	for name, selector := range map[string]string{"labelSelector": q.Labels, "fieldSelector": q.Fields} {
		if selector != "" {
			parameters.Set(name, selector)
		}
	}
	for {
		var page struct {
			Kind     string          `json:"kind"`
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		body, err := c.read(ctx, q.path(), parameters, q.accept("PartialObjectMetadataList"))
		if err == nil && (kubejson.Unmarshal(body, &page) != nil || !strings.HasSuffix(page.Kind, "List")) {
			err = errNotKubernetes
		}
		if err != nil {
			return nil, c.explain(err, "list", q)
		}
		if items = append(items, page.Items...); page.Metadata.Continue == "" {
			return items, nil
		}
		parameters.Del("resourceVersion")
		parameters.Set("continue", page.Metadata.Continue)
	}
}

// Get reads one object, or returns nil if the API server itself says that there is none.
func Get[T any](ctx context.Context, c *Client, q Query, name string) (*T, error) {
	body, err := c.read(ctx, q.path()+"/"+url.PathEscape(name), nil, q.accept("PartialObjectMetadata"))
	var failure *StatusError
	if errors.As(err, &failure) && failure.Code == http.StatusNotFound && failure.status.Details != nil &&
		(failure.status.Details.Name == name || failure.status.Details.Name == q.Namespace) {
		return nil, nil //nolint:nilnil // absence is an answer
	}
	var object T
	var named struct {
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
	}
	if err == nil && (kubejson.Unmarshal(body, &named) != nil || named.Metadata.Name != name || kubejson.Unmarshal(body, &object) != nil) {
		err = errNotKubernetes
	}
	if err != nil {
		return nil, c.explain(err, "get", q)
	}
	return &object, nil
}

// ErrForbidden is in the chain of an error that more rights would mend.
var ErrForbidden = errors.New("forbidden")

func (c *Client) explain(err error, verb string, q Query) error {
	what, where, role := q.Resource.Plural, "across the cluster", "a ClusterRole"
	if q.Resource.Namespaced && q.Namespace != "" {
		where, role = "in namespace "+q.Namespace, "a Role in that namespace"
	}
	var failure *StatusError
	switch {
	case errors.As(err, &failure) && failure.Code == http.StatusUnauthorized:
		return c.unauthorized()
	case errors.As(err, &failure) && failure.Code == http.StatusForbidden:
		return errors.Join(ErrForbidden, &evidence.Problem{
			Summary: fmt.Sprintf("Cluster %s does not let us %s %s %s", c.Cluster.Name, verb, what, where),
			Remedy:  fmt.Sprintf(`Add this rule to %s that is bound to us: {apiGroups: [%q], resources: [%q], verbs: ["get", "list"]}`, role, q.Resource.Group(), what),
		})
	}
	return httpx.Problem(fmt.Sprintf("Cluster %s could not be asked for %s %s", c.Cluster.Name, what, where), err)
}

func (c *Client) unauthorized() *evidence.Problem {
	return &evidence.Problem{Summary: "Cluster " + c.Cluster.Name + " rejected our credentials", Remedy: "They are wrong or have expired. Check that kubectl works with the same kubeconfig."}
}
