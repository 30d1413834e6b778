package kube

import (
	"context"
	"errors"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/rollcall/rollcall/internal/evidence"
)

// mutatingConfig holds the fields that rollcall reads from a MutatingWebhookConfiguration or a MutatingAdmissionPolicy.
type mutatingConfig struct {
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

// Mutators lists the admission webhooks and policies that may change an object when it is written. Lacking permission
// to list them is not reported as a problem, but no difference is then attributed to admission.
func (c *Client) Mutators(ctx context.Context) evidence.Fetched[[]evidence.Mutator] {
	mutators := evidence.Fetched[[]evidence.Mutator]{Done: true}
	for _, kind := range []string{"MutatingWebhookConfiguration", "MutatingAdmissionPolicy"} {
		resource, err := c.Resource(admissionv1.SchemeGroupVersion.String(), kind)
		if err != nil {
			continue
		}
		found, err := List[mutatingConfig](ctx, c, Query{Resource: resource})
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

func (m mutatingConfig) mutators(kind string) []evidence.Mutator {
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
