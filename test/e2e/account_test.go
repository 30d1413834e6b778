//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/rollcall/rollcall/test/lab"
)

// labelledTemplates repeat the chart's version in a label. From version 2 on they have a NetworkPolicy too.
const labelledTemplates = `{{- range list "a" "b" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: labelled-{{ . }}, labels: {chart: "app-{{ $.Chart.Version }}"}}}
{{- end }}
{{- if semverCompare ">=2" .Chart.Version }}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}, spec: {podSelector: {}}}
{{- end }}
`

// fromRepository returns a root whose release has the chart app of a repository.
func fromRepository(repository, arguments string) lab.Files {
	root := lab.Release(fmt.Sprintf("repository = %q\n%s", repository, arguments))["infra/main.tf"]
	return lab.Files{"infra/main.tf": strings.Replace(root, "../charts/app", "app", 1)}
}

// fitsSchema requires that a result's report is valid by the published schema.
func fitsSchema(t *testing.T, result lab.Result) {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(lab.Root(), "docs", "report.schema.json"))
	lab.Must(t, err)
	encoded, err := json.Marshal(result.Report)
	lab.Must(t, err)
	var report any
	lab.Must(t, json.Unmarshal(encoded, &report))
	lab.Must(t, schema.Validate(report))
}

func TestTheAccountOfAChartBump(t *testing.T) {
	s := scenario(t)
	s.File("source/templates/labelled.yaml", labelledTemplates)
	repository := chartRepository(t, s, "1.0.0", "2.0.0")
	release := func(version string) lab.Files { return fromRepository(repository, "version = "+strconv.Quote(version)) }
	s.Deploy(release("1.0.0"))
	account := []string{"chart 1.0.0 → 2.0.0", s.Expand("NetworkPolicy/$NS/closed added"), "2 objects change only in version labels"}

	fitsSchema(t, oracle{Scenario: s}.try(release("2.0.0")).Is(0).Says(account...).Omits("labelled-a", "does not ask for"))
	fitsSchema(t, withState(s).Is(0).Says(account...).Says("/app: live since", "(revision 2)").Omits("labelled-a"))
	withState(s, "--pull-charts=false").Is(0).Says(account...).Says("Helm's revisions 1 and 2", "/app: live since")
}

func TestAnUnpinnedChartIsShownAsNotAskedFor(t *testing.T) {
	s := scenario(t)
	s.File("source/templates/labelled.yaml", labelledTemplates)
	repository := chartRepository(t, s, "1.0.0")
	s.Deploy(fromRepository(repository, `values = ["replicas: 1"]`))
	chartRepository(t, s, "2.0.0") // the first server has the same directory
	o := oracle{Scenario: s}
	o.preview(fromRepository(repository, `version = "2.0.0"`+"\n"+`values = ["replicas: 1"]`)).Is(0).
		Says("chart 1.0.0 → 2.0.0").Omits("pinned")
	o.Withdraw()
	o.try(fromRepository(repository, `values = ["replicas: 2"]`)).Is(0).
		Says("chart 1.0.0 → 2.0.0, which the commit does not ask for", `pin it: version = "1.0.0"`, "closed added")
}

func TestSinceWhenAnEarlierCommitHasBeenLive(t *testing.T) {
	s := withProviders(scenario(t))
	deploy := func(files lab.Files) string {
		lab.NextSecond()
		s.Deploy(files)
		return s.Git("rev-parse", "HEAD")
	}
	direct := func(value string) lab.Files {
		return lab.Files{"infra/direct.tf": kubectlManifest("direct", settingsYAML("direct", "data: {a: "+value+"}"), "")}
	}
	deploy(joined(releaseWithValuesFile("env: {A: old}", ""), direct("old")))
	lab.NextSecond()
	kept := s.Deploy(valuesFile("env: {A: kept}"))
	superseded := deploy(valuesFile("env: {A: kept, B: one}"))
	// A verification reads only the three newest revisions, unless it needs more.
	for _, value := range []string{"two", "three", "four"} {
		deploy(valuesFile("env: {A: kept, B: " + value + "}"))
	}
	when := func(args ...string) string {
		return strings.NewReplacer("T", " ", "Z", " UTC").Replace(strings.TrimSpace(s.Kubectl(append([]string{"get"}, args...)...)))
	}
	stored := func(revision int) string {
		time := when("secret", fmt.Sprint("sh.helm.release.v1.app.v", revision), "-o", "jsonpath={.metadata.creationTimestamp}")
		return fmt.Sprintf("%s (revision %d)", time, revision)
	}

	deploy(direct("new"))
	withState(s).Is(0).Says("kubectl_manifest.direct: live since " +
		when("configmap", "direct", "--show-managed-fields", "-o", "jsonpath={.metadata.managedFields[0].time}"))
	withState(s, "--commit", superseded).Is(0).Says("/app: superseded; it was live from " + stored(3) + " until " + stored(4))

	s.Kubectl("scale", "deployment/app", "--replicas", "1")
	s.Settle()
	summary := s.File("summary.md", "")
	s.Env["GITHUB_STEP_SUMMARY"] = summary
	const apart = "The verdict is about the cluster as it is now."
	withState(s, "--pr", strconv.Itoa(kept.Number)).Is(1, "field-changed").Says("/app: live since "+stored(2), apart)
	if text, _ := os.ReadFile(summary); !strings.Contains(string(text), apart) {
		t.Errorf("the job's summary is:\n%s", text)
	}

	s.Kubectl("delete", "secret", "sh.helm.release.v1.app.v1")
	withState(s, "--pr", strconv.Itoa(kept.Number)).Says("/app: live").Omits("since 2")
}
