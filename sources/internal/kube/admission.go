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

// Mutators lists what may change objects on their way in. Lacking the right to is no problem, but
// then nothing is put down to admission.
func (c *Client) Mutators(ctx context.Context) evidence.Fetched[[]evidence.Mutator] {
	mutators := evidence.Fetched[[]evidence.Mutator]{Done: true}
	for _, kind := range []string{"MutatingWebhookConfiguration", "MutatingAdmissionPolicy"} {
		resource, err := c.Resource(admissionv1.SchemeGroupVersion.String(), kind)
		if err != nil {
			continue
		}
		found, err := List[mutating](ctx, c, Query{Resource: resource})
		if err != nil {
			mutators.Done = false
		}
		if err != nil && !errors.Is(err, ErrForbidden) {
			mutators.Problem = evidence.AsProblem(err)
		}
		for _, m := range found {
			mutators.Value = append(mutators.Value, m.mutators(kind)...)
		}
	}
	return mutators
}

func (m mutating) mutators(kind string) []evidence.Mutator {
	rules := m.Spec.MatchConstraints.Rules
	for _, webhook := range m.Webhooks {
		rules = append(rules, webhook.Rules...)
	}
	mutators := make([]evidence.Mutator, len(rules))
	for i, rule := range rules {
		mutators[i] = evidence.Mutator{Name: kind + " " + m.Metadata.Name, Groups: rule.APIGroups, Resources: rule.Resources}
	}
	return mutators
}
