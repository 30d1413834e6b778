package tfeval

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// published holds packages by their source and version, with a space between. One with a version is pinned.
type published map[string]tree.Memory

func (p published) Load(_ context.Context, source tfconfig.RemoteSource, _ string) (*tfconfig.RemoteModule, error) {
	address, dir, _ := strings.Cut(source.Address, "//")
	key := strings.TrimSpace(address + " " + source.Constraint)
	if p[key] == nil {
		return nil, errors.New("could not be fetched")
	}
	return &tfconfig.RemoteModule{Files: p[key], Dir: dir, ID: key, Pinned: source.Constraint != ""}, nil
}

func (published) Alternatives(context.Context, tfconfig.RemoteSource) ([]string, bool) {
	return nil, false
}

func TestRemoteModules(t *testing.T) {
	modules := published{
		"a/inner/x 1.0.0": {"main.tf": release(`[path.module, file("${path.module}/v.txt")]`), "v.txt": "one"},
		"a/inner/x 2.0.0": {"main.tf": release(`"two"`)},
		"a/inner/x":       {"main.tf": release(`"newest"`)},
		"a/outer/x 1.0.0": {
			"sub/main.tf":  "variable \"inner\" { default = \"1.0.0\" }\nmodule \"near\" {\n source = \"../near\"\n inner = var.inner\n}",
			"near/main.tf": "variable \"inner\" {}\nmodule \"inner\" {\n source = \"a/inner/x\"\n version = var.inner\n}",
		},
	}
	const prelude = "variable \"v\" { default = \"2.0.0\" }\nvariable \"unset\" {}\nlocals { registry = \"a\" }\nmodule \"other\" { source = \"./other\" }\n"
	for call, want := range map[string]string{
		`source = "a/inner/x"; version = "1.0.0"`:                       `[".terraform/modules/m","one"] certain`,
		`source = "a/inner/x"`:                                          `"newest" unpinned module.m`,
		`source = "${local.registry}/inner/x"; version = var.v`:         `"two" depends on v`,
		`source = "a/outer/x//sub"; version = "1.0.0"`:                  `[".terraform/modules/m.near.inner","one"] certain`,
		`source = "a/outer/x//sub"; version = "1.0.0"; inner = "2.0.0"`: `"two" certain`,
		`source = "a/inner/x"; version = "3.0.0"`:                       "module.m could not be fetched",
		`source = "a/inner/x"; version = var.unset`:                     "module.m has a source or a version that is not known: variable unset has no value",
		`source = module.other.source`:                                  "module.m has a source or a version that is not known: the reference to module.other is not valid",
	} {
		files := tree.Memory{"infra/main.tf": prelude + "module \"m\" {\n" + strings.ReplaceAll(call, ";", "\n") + "\n}", "infra/other/main.tf": "\n"}
		result := mustEvaluate(t, Input{Dir: "infra", Files: files, Modules: modules})
		var got string
		for _, gap := range result.Gaps {
			got += gap.Unknown.Reasons[0].String()
		}
		for _, resource := range result.Resources {
			v := resource.Arguments["v"].Value
			switch p := v.Provenance(); {
			case p.Certain():
				got += show(v) + " certain"
			case len(p.Unpinned()) > 0:
				got += show(v) + " unpinned " + p.Unpinned()[0]
			default:
				got += show(v) + " depends on " + p.Variables()[0].Name
			}
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", call, got, want)
		}
	}
}

func TestAFileThatOnlyARemoteModuleReadsIsUsed(t *testing.T) {
	modules := published{"a/b/c": {"main.tf": `variable "name" {}
resource "aws_iam_policy" "p" { policy = file("${path.root}/../${var.name}.json") }`, "own.yaml": "a: b"}}
	files := tree.Memory{"infra/main.tf": "module \"m\" {\n source = \"a/b/c\"\n name = \"policy\"\n}", "policy.json": "{}"}
	used := mustEvaluate(t, Input{Dir: "infra", Files: files, Modules: modules}).Used
	if !used.Has("policy.json") || used.Has("other.json") || strings.Contains(fmt.Sprint(used), ".terraform/") {
		t.Errorf("got %+v", used)
	}
}
