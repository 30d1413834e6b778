package main

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/cmd/internal/server"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

func load(t *testing.T, text string) (server.Options, error) {
	dir := t.TempDir()
	lab.Write(t, dir, lab.Files{"targets.yaml": text})
	return loadTargets(filepath.Join(dir, "targets.yaml"), nil, nil)
}

func TestABadTargetsFileIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	const good = "targets:\n- name: a\n  repo: https://example.test/a/b\n"
	for text, want := range map[string]string{
		"# nothing":                            "line 1: the file lists no targets",
		"version: 2\n" + good:                  "line 1: this rollcall reads version 1",
		good + "poll: 0":                       "line 4: the duration must be above 0",
		good + "interval: 10":                  `line 4: "10" is not a duration`,
		"version: 1: 2\n" + good:               "line 1: mapping values",
		"\t" + good:                            "line 1: found character",
		good + "  dir: *root\n  strict: true":  "line 4: unknown anchor",
		good + "  dir: a\x01\n  strict: true":  "line 4: control characters",
		good + "---\na: b: c":                  "line 5: mapping values",
		good + "\tx":                           "line 3",
		good + "  workspce: a/b":               `line 4: unknown key "workspce"`,
		good + "  output: json=a":              `line 4: unknown key "output"`,
		good + "  settle: soon":                `line 4: settle: "soon" is not a valid duration`,
		good + "  githubRepository: a/b/c":     `line 4: "a/b/c" is not OWNER/NAME`,
		good + "- {name: A, release: a/b}":     `line 4: the target on line 2 has the name "A" too`,
		good + "- {release: a/b}":              "line 4: a target needs a name",
		good + "  preview: maybe":              `line 4: "maybe" is not a valid bool`,
		good + "  preview: true":               "line 2: target a: preview needs a githubRepository",
		good + "  previewForks: true":          "line 2: target a: previewForks needs preview: true",
		good + "- prod":                        "line 4: expected keys and values",
		good + "- {name: b, workspace: a/b}":   "line 4: target b: it needs a repo",
		good + "- {name: b}":                   "line 4: target b: it needs a repo",
		good + "  workspace: b":                "line 2: target a: `workspace` must be ORG/NAME",
		good + "  tfcAddress: http://a.test":   "line 2: target a: the address of HCP Terraform cannot be used",
		good + "  state: '-'":                  "line 2: target a: the service has no standard input",
		good + "  dir: ../infra":               "line 2: target a: dir and config must be relative paths within the repository",
		good + "  config: /etc/rollcall.yaml":  "line 2: target a: dir and config must be relative paths within the repository",
		good + "  ignore: [{path: spec.name}]": "line 4: an ignore rule needs a reason",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), "targets.yaml: "+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestTheManualsTargetsFileLoadsHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	example := regexp.MustCompile("(?s)```yaml\n(version.*?)```").FindStringSubmatch(read(t, "docs/serve.md"))[1]
	for _, text := range []string{example, "\ufeff" + strings.ReplaceAll(example, "\n", "\r\n")} {
		options, err := load(t, text)
		if err != nil || options.Poll != 30*time.Second || options.Targets[0].Sources.Dir != "infra" {
			t.Errorf("got %+v, %v", options, err)
		}
	}
}

func TestARepositorySetsPolicyAndNothingElse(t *testing.T) {
	t.Parallel()
	options, err := load(t, `targets:
- {name: prod, repo: "https://example.test/a/b", settle: 1m, gate: {paths: [a]}, ignore: [{path: a, reason: operator}]}`)
	lab.Must(t, err)
	rules, err := options.Targets[0].Configure("file", []byte(`
settle: 0s
kubeconfig: /other
tfcAddress: https://other.test
caFile: /absent
state: /other
release: other/*
pullCharts: true
output: json=/other
contexts: {a: other}
ignore: [{path: b, reason: repository}]
environments:
  prod: {strict: true, varFile: prod.tfvars, gate: {paths: [b], grace: 5m}}
`))
	lab.Must(t, err)
	policy := rules.Policy
	if policy.Settle != time.Minute || !policy.Strict || policy.GateGrace != 5*time.Minute || len(policy.Ignore) != 2 ||
		!slices.Equal(rules.GatePaths, []string{"b", "a"}) || !slices.Equal(rules.Variables.Files, []string{"prod.tfvars"}) {
		t.Errorf("got %+v", rules)
	}
	if want := []string{"caFile", "contexts", "kubeconfig", "pullCharts", "release", "state", "tfcAddress"}; !slices.Equal(rules.Ignored, want) {
		t.Errorf("ignored %v", rules.Ignored)
	}
	if _, err := options.Targets[0].Configure("file", []byte("\nvarFile: /other.tfvars")); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("a var file of this machine gave %v", err)
	}
}

func cloudBlock(host string) lab.Files {
	return lab.Files{"infra/cloud.tf": "terraform {\n cloud {\n hostname = \"" + host + "\"\n organization = \"acme\"\n workspaces { name = \"platform\" }\n }\n}\n"}
}

func (d *deployment) deploy(files lab.Files) string {
	commit := d.Merge("Change", files).Merged
	d.HCP.AddRun(standin.Run{Commit: commit})
	return commit
}

func TestARepositoryCannotSendACredentialElsewhere(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	const target = "targets:\n- {name: prod, repo: $REPO, dir: infra, githubRepository: acme/infra%s}"
	workspace, other := d.Env["ROLLCALL_TFC_ADDRESS"], d.Serve("other", d.HCP)
	delete(d.Env, "ROLLCALL_TFC_ADDRESS")
	files := cloudBlock(other)
	files["infra/.rollcall.yaml"] = "tfcAddress: " + other + "\nkubeconfig: " + d.File("other.kubeconfig", lab.Kubeconfig("other", "server: "+other, ""))
	commit := d.deploy(files)
	d.once(strings.Replace(target, "%s", "", 1)).Is(2).Says("not trusted to choose")
	if status := d.GitHub.Status(commit, verifyStatus); status.State != "error" {
		t.Errorf("got %+v", status)
	}
	d.deploy(cloudBlock(workspace))
	trusting := strings.Replace(target, "%s", ", trustedHosts: '"+workspace+"'", 1)
	d.once(trusting).Is(2).Says("No token was found")
	d.Env["TFE_ADDRESS"] = workspace
	d.once(trusting).Is(0).Says("ignoring keys", "kubeconfig, tfcAddress")
	if requests, _ := d.Proxies["other"].Counts(); requests > 0 {
		t.Errorf("the repository's host got %d requests", requests)
	}
}

func TestABrokenPolicyFileClosesTheGates(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	open := d.openPull("infra/main.tf")
	s, _ := d.serve(quickly + prod)
	d.awaitStatus(s, open.Head, gateStatus, "success", "Open")
	broken := d.deploy(lab.Files{"infra/.rollcall.yaml": "\nstrct: true"})
	s.Await("prod", verify.Unknown, broken, "line 2: unknown key")
	d.awaitStatus(s, broken, verifyStatus, "error", "The configuration file cannot be used")
	d.awaitStatus(s, open.Head, gateStatus, "error", "")
	d.deploy(lab.Files{"infra/.rollcall.yaml": "nodeGrace: 1h"})
	d.awaitStatus(s, open.Head, gateStatus, "success", "Open")
}

// The working directory is a checkout of the same remote, at a commit that would fail in every way.
func TestServeReadsNothingFromItsWorkingDirectory(t *testing.T) {
	d := deployed(t)
	decoy := lab.Files{"infra/.rollcall.yaml": "broken", "infra/main.tf": "broken {", "infra/local.tfvars": "\n"}
	maps.Copy(decoy, cloudBlock("not a host"))
	d.Commit("Not pushed", decoy)
	t.Chdir(d.Checkout)
	const target = "targets:\n- {name: prod, repo: $REPO, dir: infra, workspace: acme/platform"
	d.once(target + "}").Is(0).Says("prod pass " + d.merged.Merged[:7])
	d.once(target+", varFile: local.tfvars}").Says("prod warn", "The var file local.tfvars is neither in")
}
