package tfcompare

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

func TestArgumentsDeletedFromAnAddon(t *testing.T) {
	addon := func(argument string) tree.Memory {
		return tree.Memory{"infra/main.tf": `resource "aws_eks_addon" "dns" {
  cluster_name = "prod"
  addon_name   = "coredns"
  ` + argument + "\n}"}
	}
	const three = `{"replicaCount": 3}`
	configured, bare := addon(`configuration_values = jsonencode({ replicaCount = 3 })`), addon("")
	for _, c := range []struct {
		name         string
		commits      line
		values, role string
		want         string
	}{
		{name: "applied", commits: branchOf(bare, configured), values: three, want: "[] held=[true]"},
		{name: "deleted", commits: branchOf(configured, bare), values: three, want: "[configuration_values outdated=true] held=[false]"},
		{
			name: "deleted a while ago", commits: branchOf(configured, bare, tree.Memory{"README.md": "Hello"}), values: three,
			want: "[configuration_values outdated=true] held=[]",
		},
		{
			name: "never declared", commits: branchOf(addon("preserve = true"), bare), values: three,
			want: "[configuration_values outdated=false] held=[]",
		},
		{name: "emptied", commits: branchOf(configured, addon(`configuration_values = "{}"`)), values: "{}", want: "[] held=[true]"},
		{name: "emptied, then deleted", commits: branchOf(addon(`configuration_values = "{}"`), bare), values: "{}", want: "[] held=[]"},
		{
			name: "a role", commits: branchOf(addon(`service_account_role_arn = "r"`), bare), role: "r",
			want: "[service_account_role_arn outdated=true] held=[false]",
		},
		{name: "a version", commits: branchOf(addon(`addon_version = "v1"`), bare, tree.Memory{"README.md": "Hello"}), want: "[] held=[]"},
	} {
		attributes := value.Object(map[string]value.Value{
			"cluster_name": value.String("prod"), "addon_name": value.String("coredns"), "addon_version": value.String("v1"),
			"configuration_values": value.String(c.values), "service_account_role_arn": value.String(c.role),
		})
		held := ResourceInState{
			Resource: &evidence.Resource{Address: "aws_eks_addon.dns", Type: provider.Addon},
			Spec:     desired.FromAttributes(provider.Addon, attributes),
		}
		commit := strconv.Itoa(len(c.commits) - 1)
		input := tfeval.Input{Dir: "infra", Wanted: func(string) bool { return true }}
		result, err := (&Evaluator{History: c.commits, Input: input, Checkout: &Checkout{}}).Compare(t.Context(), Request{
			Commit: commit, Landing: commit, Baseline: c.commits.baselineOf(commit), Resources: []ResourceInState{held}, Watches: func(string) bool { return true },
		})
		if err != nil {
			t.Fatal(err)
		}
		var mismatches []string
		for _, m := range result.Resources[0].Mismatches {
			mismatches = append(mismatches, fmt.Sprint(m.Field, " outdated=", m.Outdated))
		}
		var changes []bool
		for _, change := range result.Resources[0].Changes {
			changes = append(changes, change.InState)
		}
		if got := fmt.Sprint(mismatches, " held=", changes); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
