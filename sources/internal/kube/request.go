package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/tools/pager"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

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

// statusError turns an answer other than 200 into the error that apimachinery's predicates know.
func statusError(code int, body []byte) error {
	var status metav1.Status
	_ = json.Unmarshal(body, &status) // a proxy's error page has no status
	status.Code = int32(code)
	status.Message = strings.TrimSuffix(fmt.Sprintf("%d %s: %s", code, http.StatusText(code), status.Message), ": ")
	return &apierrors.StatusError{ErrStatus: status}
}

var errNotKubernetes = errors.New("the reply is not what an API server sends")

func (c *Connection) read(ctx context.Context, path string, query url.Values, accept string) ([]byte, error) {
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
		return nil, statusError(resp.StatusCode, body)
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
	// The items are decoded straight into T, so the pager is shown only each page's metadata.
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := listPage[T](ctx, c, q, options)
		if options.Continue == "" {
			items = nil // the pager starts again when its token has expired
		}
		items = append(items, page.Items...)
		return &metav1.List{ListMeta: page.Metadata}, err
	})
	options := metav1.ListOptions{LabelSelector: q.Labels, FieldSelector: q.Fields}
	if q.Cached {
		options.ResourceVersion, pages.PageSize = "0", 0
	}
	if _, _, err := pages.List(ctx, options); err != nil {
		return nil, c.explain(err, "list", q)
	}
	return items, nil
}

type page[T any] struct {
	Kind     string          `json:"kind"`
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []T             `json:"items"`
}

func listPage[T any](ctx context.Context, c *Client, q Query, options metav1.ListOptions) (found page[T], err error) {
	parameters, err := metav1.ParameterCodec.EncodeParameters(&options, metav1.SchemeGroupVersion)
	if err != nil {
		return found, err
	}
	body, err := c.read(ctx, q.path(), parameters, q.accept("PartialObjectMetadataList"))
	if err == nil && (kubejson.Unmarshal(body, &found) != nil || !strings.HasSuffix(found.Kind, "List")) {
		err = errNotKubernetes
	}
	return found, err
}

// isAbsent reports whether the API server itself said that an object or its namespace does not
// exist. Any other 404 may be a proxy's, and proves nothing.
func isAbsent(err error, namespace, name string) bool {
	var failure *apierrors.StatusError
	if !errors.As(err, &failure) || failure.ErrStatus.Code != http.StatusNotFound {
		return false
	}
	details := failure.ErrStatus.Details
	return details != nil && (details.Name == name || namespace != "" && details.Name == namespace)
}

// Get reads one object, or returns nil if there is none.
func Get[T any](ctx context.Context, c *Client, q Query, name string) (*T, error) {
	body, err := c.read(ctx, q.path()+"/"+url.PathEscape(name), nil, q.accept("PartialObjectMetadata"))
	if isAbsent(err, q.Namespace, name) {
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

// ErrForbidden is in the chain of an error that more rights would fix.
var ErrForbidden = errors.New("forbidden")

const anonymous = "system:anonymous"

var userInRefusal = regexp.MustCompile(`User ("(?:[^"\\]|\\.)*") cannot `)

// refusedUser returns who an API server says was refused, or "". Asking it outright would take a POST.
func refusedUser(err error) string {
	match := userInRefusal.FindStringSubmatch(err.Error())
	if match == nil {
		return ""
	}
	user, _ := strconv.Unquote(match[1]) // empty if it is malformed
	return user
}

func (c *Client) explain(err error, verb string, q Query) error {
	what, where, role := q.Resource.Plural, "across the cluster", "a ClusterRole"
	right := evidence.Right{Cluster: c.Cluster.Name, Group: q.Resource.Group(), Resource: what, User: refusedUser(err)}
	if q.Resource.Namespaced && q.Namespace != "" {
		right.Namespace = q.Namespace
		where, role = "in namespace "+q.Namespace, "a Role in that namespace"
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return c.unauthorized()
	case apierrors.IsForbidden(err) && right.User == anonymous:
		// Granting the right would give it to anyone who can reach the cluster.
		return errors.Join(ErrForbidden, &evidence.Problem{
			Summary: "Cluster " + c.Cluster.Name + " takes us for an anonymous user",
			Remedy:  "Give the kubeconfig's user a token, a certificate or a credential plugin.",
		})
	case apierrors.IsForbidden(err):
		return errors.Join(ErrForbidden, &evidence.Problem{
			Summary: fmt.Sprintf("Cluster %s does not let us %s %s %s", c.Cluster.Name, verb, what, where),
			Remedy:  fmt.Sprintf(`Add this rule to %s that is bound to us: {apiGroups: [%q], resources: [%q], verbs: ["get", "list"]}`, role, q.Resource.Group(), what),
			Denied:  &right,
		})
	}
	return httpx.Problem(fmt.Sprintf("Cluster %s could not be asked for %s %s", c.Cluster.Name, what, where), err)
}

func (c *Connection) unauthorized() *evidence.Problem {
	return &evidence.Problem{
		Summary: "Cluster " + c.Identity.Name + " rejected our credentials",
		Remedy:  "They are wrong or have expired. Check that kubectl works with the same kubeconfig.",
	}
}
