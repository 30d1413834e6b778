package kube

import (
	"context"
	"errors"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
)

// Ping returns an error if the cluster does not answer, or answers with a server error. A refusal counts as an answer.
//
// It asks for the metadata of one object from a list that the connection has requested, because an API server that has lost its etcd
// still knows its version. It asks for the version only if there has been no such list.
func (c *Connection) Ping(ctx context.Context) error {
	var err error
	if q := c.pingQuery.Load(); q != nil {
		_, err = c.read(ctx, q.path(), url.Values{"limit": {"1"}}, q.accept("PartialObjectMetadataList"))
	} else {
		_, err = c.read(ctx, "/version", nil, "application/json")
	}
	failure, hasStatus := errors.AsType[*apierrors.StatusError](err)
	if err == nil || hasStatus && (apierrors.IsTooManyRequests(err) || !httpx.TransientStatus(int(failure.ErrStatus.Code))) {
		return nil
	}
	return evidence.RequestProblem("Cluster "+c.Identity.Name+" could not be reached", err)
}

// notePingQuery is told of each list and its error, and chooses the one that Ping repeats. That is a list of a core kind, which no
// other server has to answer. It is of Secrets only if there is no other, since their readers are audited.
func (c *Connection) notePingQuery(q Query, err error) {
	if q.Resource.Group() != "" || apierrors.IsForbidden(err) {
		return
	}
	if chosen := c.pingQuery.Load(); chosen == nil || chosen.Resource == Secrets {
		c.pingQuery.Store(&Query{Resource: q.Resource, Namespace: q.Namespace, MetadataOnly: true})
	}
}
