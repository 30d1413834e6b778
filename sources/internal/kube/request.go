package kube

import (
	"bytes"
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
	// Cached lets the API server answer from its watch cache, which may be slightly out of date. A server with an older
	// etcd would otherwise read the whole namespace from etcd to apply a selector.
	Cached bool
}

// statusError turns a response other than 200 into an error that functions such as apierrors.IsForbidden recognise.
func statusError(code int, body []byte) error {
	var status metav1.Status
	// Decoding errors are ignored, because a proxy's error page is not a Status object.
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

// read sends a GET, and returns the body if the status is 200. Go's transport takes care of gzip.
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
	var body bytes.Buffer
	_, err = io.Copy(&body, resp.Body) // the transport has limited its size, and holds it in memory, so this is a single write
	if err == nil && resp.StatusCode != http.StatusOK {
		return nil, statusError(resp.StatusCode, body.Bytes())
	}
	return body.Bytes(), err
}

// namespace returns the namespace to send the query to. It is empty for a cluster-scoped kind or a query across all
// namespaces.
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

// accept returns the Accept header, which offers the preferred media types and then JSON. If the query is for metadata
// only, the header asks the server to convert the reply to kind.
func (q Query) accept(kind string, preferred ...string) string {
	offers := slices.Concat(preferred, []string{runtime.ContentTypeJSON})
	if !q.MetadataOnly {
		return strings.Join(offers, ",")
	}
	suffix := ";as=" + kind + ";g=meta.k8s.io;v=v1,"
	return strings.Join(offers, suffix) + suffix + runtime.ContentTypeJSON
}

// List returns the objects that a query selects, from every page of the list. The objects are shallow copies that other
// reads may share, so do not modify their nested maps or slices.
func List[T any](ctx context.Context, c *Client, q Query) ([]T, error) {
	r := request{Query: q, connection: c.Connection, decoder: decodeAs[T]{}}
	items, err := c.resolve(ctx, r)
	if err != nil {
		return nil, r.explain(err)
	}
	return valuesOf[T](items), nil
}

// reply is the complete answer to a request, with all its pages.
type reply struct {
	items   []item
	version string
}

// send sends the request to the API server, without consulting any list that was read ahead.
func (r request) send(ctx context.Context) (reply, error) {
	if r.name != "" {
		return r.sendGet(ctx)
	}
	var found reply
	// r.page decodes the items itself, so the pager is given only each page's metadata, which holds the continue token.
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
	r.connection.notePingQuery(r.Query, err)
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

// isAbsent reports whether the API server itself said that an object or its namespace does not exist. Any other 404 may
// come from a proxy, and does not prove that the object is absent.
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
		return nil, nil //nolint:nilnil // a missing object is not an error
	}
	object := &valuesOf[T](items)[0]
	// The object may come from a list, whose items have no apiVersion or kind.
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

// ErrForbidden is in the chain of every error that is caused by a missing permission.
var ErrForbidden = errors.New("forbidden")

const anonymous = "system:anonymous"

var userInRefusal = regexp.MustCompile(`User ("(?:[^"\\]|\\.)*") cannot `)

// refusedUser returns the user name in a Forbidden error, or "". Asking the server who the user is would need a POST,
// which rollcall never sends.
func refusedUser(err error) string {
	match := userInRefusal.FindStringSubmatch(err.Error())
	if match == nil {
		return ""
	}
	user, _ := strconv.Unquote(match[1]) // empty if it is malformed
	return user
}

// explain turns the error of a request into a problem for the report. For a missing permission, the hint has the RBAC
// rule to add.
func (c *Connection) explain(err error, verb string, q Query) error {
	what, where, role := q.Resource.Plural, "across the cluster", "a ClusterRole"
	right := evidence.Permission{Cluster: c.Identity.Name, Group: q.Resource.Group(), Resource: what, User: refusedUser(err)}
	if q.Resource.Namespaced && q.Namespace != "" {
		right.Namespace = q.Namespace
		where, role = "in namespace "+q.Namespace, "a Role in that namespace"
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return c.unauthorized()
	case apierrors.IsForbidden(err) && right.User == anonymous:
		// Do not suggest an RBAC rule here. It would grant the permission to anyone who can reach the cluster.
		return errors.Join(ErrForbidden, &evidence.Problem{
			Summary: "Cluster " + c.Identity.Name + " treats rollcall as an anonymous user",
			Hint:    "Give the kubeconfig's user a token, a certificate or a credential plugin.",
		})
	case apierrors.IsForbidden(err):
		rule := fmt.Sprintf(`{apiGroups: [%q], resources: [%q], verbs: ["get", "list"]}`, q.Resource.Group(), what)
		return errors.Join(ErrForbidden, &evidence.Problem{
			Summary: fmt.Sprintf("Cluster %s does not allow rollcall to %s %s %s", c.Identity.Name, verb, what, where),
			Hint:    fmt.Sprintf("Add this rule to %s that is bound to rollcall's user: %s", role, rule),
			Denied:  &right,
		})
	}
	return evidence.RequestProblem(fmt.Sprintf("The request to cluster %s for %s %s failed", c.Identity.Name, what, where), err)
}

func (c *Connection) unauthorized() *evidence.Problem {
	return &evidence.Problem{
		Summary: "Cluster " + c.Identity.Name + " rejected rollcall's credentials",
		Hint:    "They are wrong or have expired. Check that kubectl works with the same kubeconfig.",
	}
}
