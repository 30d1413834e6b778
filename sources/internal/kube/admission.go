package kube

import (
	"context"
	"errors"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/rollcall/rollcall/internal/evidence"
)

// mutating holds the parts of a MutatingWebhookConfiguration or a MutatingAdmissionPolicy.
type mutating struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Webhooks []struct {
		Rules []admissionv1.Rule `json:"rules"`
	} `json:"webhooks"`
	Spec struct {
		MatchConstraints struct {
			Rules []admissionv1.Rule `json:"resourceRules"`
		} `json:"matchConstraints"`
	} `json:"spec"`
}

// ReadMutators lists what may change objects on their way in. Without the right to, nothing is
// put down to admission.
func (c *Client) ReadMutators(ctx context.Context) {
	c.Cluster.Mutators, c.Cluster.MutatorsProblem = nil, nil
	for _, kind := range []string{"MutatingWebhookConfiguration", "MutatingAdmissionPolicy"} {
		resource, err := c.Resource(admissionv1.SchemeGroupVersion.String(), kind)
		if err != nil {
			continue
		}
		found, err := List[mutating](ctx, c, Query{Resource: resource})
		if err != nil && !errors.Is(err, ErrForbidden) {
			c.Cluster.MutatorsProblem = evidence.AsProblem(err)
		}
		for _, m := range found {
			rules := m.Spec.MatchConstraints.Rules
			for _, webhook := range m.Webhooks {
				rules = append(rules, webhook.Rules...)
			}
			for _, rule := range rules {
				c.Cluster.Mutators = append(c.Cluster.Mutators, evidence.Mutator{Name: kind + " " + m.Metadata.Name, Groups: rule.APIGroups, Resources: rule.Resources})
			}
		}
	}
}
