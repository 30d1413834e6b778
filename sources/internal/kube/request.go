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
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/rollcall/rollcall/internal/evidence"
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
	// A proxy's error page has no status.
	if isProtobuf(body) {
		_, _, _ = protobufCodec.Decode(body, nil, &status)
	} else {
		_ = json.Unmarshal(body, &status)
	}
	status.Code = int32(code)
	status.Message = strings.TrimSuffix(fmt.Sprintf("%d %s: %s", code, http.StatusText(code), status.Message), ": ")
	return &apierrors.StatusError{ErrStatus: status}
}

var errNotKubernetes = errors.New("the reply is not what an API server sends")

// read returns the body of a reply whose status is 200. Go's transport asks for gzip, and undoes it.
func (c *Connection) read(ctx context.Context, path string, query url.Values, accept string) ([]byte, error) {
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
	body, err := io.ReadAll(resp.Body) // the transport has limited its size
	if err == nil && resp.StatusCode != http.StatusOK {
		return nil, statusError(resp.StatusCode, body)
	}
	return body, err
}

// namespace is empty for a query across the cluster.
func (q Query) namespace() string {
	if !q.Resource.Namespaced {
		return ""
	}
	return q.Namespace
}

func (q Query) path() string {
	path := "/apis/" + q.Resource.APIVersion
	if q.Resource.Group() == "" {
		path = "/api/" + q.Resource.APIVersion
	}
	if q.namespace() != "" {
		path += "/namespaces/" + url.PathEscape(q.Namespace)
	}
	return path + "/" + q.Resource.Plural
}

// accept asks for JSON, or first for other media types. kind is that of a reply with only metadata.
func (q Query) accept(kind string, preferred ...string) string {
	offers := slices.Concat(preferred, []string{runtime.ContentTypeJSON})
	if !q.MetadataOnly {
		return strings.Join(offers, ",")
	}
	suffix := ";as=" + kind + ";g=meta.k8s.io;v=v1,"
	return strings.Join(offers, suffix) + suffix + runtime.ContentTypeJSON
}

// List reads every page of a list. Other reads may share what the objects point to, so leave that as it is.
func List[T any](ctx context.Context, c *Client, q Query) ([]T, error) {
	r := request{Query: q, connection: c.Connection, decoder: decodeAs[T]{}}
	items, err := c.resolve(ctx, r)
	if err != nil {
		return nil, r.explain(err)
	}
	return valuesOf[T](items), nil
}

// reply is the whole answer to a request.
type reply struct {
	items   []item
	version string
}

// send asks the server.
func (r request) send(ctx context.Context) (reply, error) {
	if r.name != "" {
		return r.sendGet(ctx)
	}
	var found reply
	// The items have been decoded already, so the pager is shown only each page's metadata.
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		items, list, err := r.page(ctx, options)
		if options.Continue == "" {
			found = reply{version: list.ResourceVersion} // the pager starts again when its token has expired
		}
		found.items = append(found.items, items...)
		return &metav1.List{ListMeta: list}, err
	})
	options := metav1.ListOptions{LabelSelector: r.Labels, FieldSelector: r.Fields}
	if r.Cached {
		options.ResourceVersion, pages.PageSize = "0", 0
	}
	_, _, err := pages.List(ctx, options)
	return found, err
}

func (r request) page(ctx context.Context, options metav1.ListOptions) ([]item, metav1.ListMeta, error) {
	parameters, err := metav1.ParameterCodec.EncodeParameters(&options, metav1.SchemeGroupVersion)
	if err != nil {
		return nil, metav1.ListMeta{}, err
	}
	var preferred []string
	if r.decoder.takesProtobuf(r.MetadataOnly) {
		preferred = []string{runtime.ContentTypeProtobuf}
	}
	body, err := r.connection.read(ctx, r.path(), parameters, r.accept("PartialObjectMetadataList", preferred...))
	if err != nil {
		return nil, metav1.ListMeta{}, err
	}
	return r.decoder.page(body)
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

// Get reads one object, or returns nil if there is none. It ignores the query's selectors.
func Get[T any](ctx context.Context, c *Client, q Query, name string) (*T, error) {
	q = Query{Resource: q.Resource, Namespace: q.Namespace, MetadataOnly: q.MetadataOnly}
	r := request{Query: q, connection: c.Connection, name: name, decoder: decodeAs[T]{}}
	if name == "" {
		return nil, c.explain(errors.New("no object was named"), "get", q)
	}
	items, err := c.resolve(ctx, r)
	if err != nil {
		return nil, r.explain(err)
	}
	if len(items) == 0 {
		return nil, nil //nolint:nilnil // absence is an answer
	}
	object := &valuesOf[T](items)[0]
	// It may have come in a list, whose items do not say what they are.
	if body, isMap := any(object).(*map[string]any); isMap && (*body)["kind"] == nil {
		(*body)["apiVersion"], (*body)["kind"] = q.Resource.APIVersion, q.Resource.Kind
	}
	return object, nil
}

func (r request) sendGet(ctx context.Context) (reply, error) {
	body, err := r.connection.read(ctx, r.path()+"/"+url.PathEscape(r.name), nil, r.accept("PartialObjectMetadata"))
	if isAbsent(err, r.Namespace, r.name) {
		return reply{}, nil
	} else if err != nil {
		return reply{}, err
	}
	object, err := r.decoder.object(body)
	if err != nil || object.key.Name != r.name {
		return reply{}, errNotKubernetes
	}
	return reply{items: []item{object}, version: object.version}, nil
}

func (r request) explain(err error) error {
	if r.name != "" {
		return r.connection.explain(err, "get", r.Query)
	}
	return r.connection.explain(err, "list", r.Query)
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

func (c *Connection) explain(err error, verb string, q Query) error {
	what, where, role := q.Resource.Plural, "across the cluster", "a ClusterRole"
	right := evidence.Right{Cluster: c.Identity.Name, Group: q.Resource.Group(), Resource: what, User: refusedUser(err)}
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
			Summary: "Cluster " + c.Identity.Name + " takes us for an anonymous user",
			Hint:    "Give the kubeconfig's user a token, a certificate or a credential plugin.",
		})
	case apierrors.IsForbidden(err):
		return errors.Join(ErrForbidden, &evidence.Problem{
			Summary: fmt.Sprintf("Cluster %s does not let us %s %s %s", c.Identity.Name, verb, what, where),
			Hint:    fmt.Sprintf(`Add this rule to %s that is bound to us: {apiGroups: [%q], resources: [%q], verbs: ["get", "list"]}`, role, q.Resource.Group(), what),
			Denied:  &right,
		})
	}
	return evidence.RequestProblem(fmt.Sprintf("Cluster %s could not be asked for %s %s", c.Identity.Name, what, where), err)
}

func (c *Connection) unauthorized() *evidence.Problem {
	return &evidence.Problem{
		Summary: "Cluster " + c.Identity.Name + " rejected our credentials",
		Hint:    "They are wrong or have expired. Check that kubectl works with the same kubeconfig.",
	}
}
