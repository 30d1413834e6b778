package hcp

import (
	"cmp"
	"context"
	"strings"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfcli"
)

// Token finds the token for the target's host. It looks where Terraform does, in the same order, and then in the
// variables that go-tfe and HashiCorp's GitHub Actions use.
func (t Target) Token(ctx context.Context) string {
	if t.blockToken != "" {
		return strings.TrimSpace(t.blockToken)
	}
	if token := tfcli.Load(t.vars).Token(ctx, t.Address.Host); token != "" {
		return token
	}
	if !t.ownsBareToken {
		return ""
	}
	return strings.TrimSpace(cmp.Or(t.vars["TFE_TOKEN"], t.vars["TF_API_TOKEN"]))
}
