//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// inEveryFormat verifies from the state file, and requires that no format shows a canary.
func inEveryFormat(s *lab.Scenario, args ...string) lab.Result {
	s.Helper()
	var files []string
	for _, format := range []string{"json", "markdown", "junit"} {
		files = append(files, s.File("report."+format, "-"))
		args = append(args, "--output", format+"="+files[len(files)-1])
	}
	result := withState(s, append(args, "--verbose")...).Omits("canary", encode("canary"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		lab.Must(s, err)
		if len(text) < 10 || strings.Contains(string(text), "canary") || strings.Contains(string(text), encode("canary")) {
			s.Fatalf("%s is empty or shows a secret:\n%s", file, text)
		}
	}
	return result
}

func valuesFile(values string) lab.Files { return lab.Files{"infra/values.yaml": values} }

func releaseWithValuesFile(values, more string) lab.Files {
	return joined(lab.Release(`values = [file("values.yaml")]`+"\n"+more), valuesFile(values))
}

func TestReportsLeadWithTheChange(t *testing.T) {
	s := scenario(t)
	const hidden = `set_sensitive = [{ name = "env.DSN", value = "canary-dsn-%d" }]`
	s.Deploy(releaseWithValuesFile("{replicas: 1, secret: {KEY: canary-old}}", fmt.Sprintf(hidden, 1)))

	s.Land(releaseWithValuesFile("{replicas: 2, secret: {KEY: canary-new}, env: {MODE: brisk}}", fmt.Sprintf(hidden, 2)))
	parts := []string{"spec.replicas: 1 → 2", `"value":"brisk"`, "data.KEY: changed; the value is not shown"}
	inEveryFormat(s).Is(1, "commit-not-applied").Says("changes 1 release.", "/app: not live").Says(parts...)
	lab.Must(t, s.Apply())
	s.Settle()
	inEveryFormat(s).Is(0).Says("/app: live").Says(parts...).Omits("not live", "Not proven")
	s.Kubectl("scale", "deployment/app", "--replicas", "1")
	inEveryFormat(s).Says("/app: not live", "(live) Secret/")
	s.Kubectl("scale", "deployment/app", "--replicas", "2")
	s.Settle()

	change := s.Git("rev-parse", "HEAD")
	s.Land(lab.Files{"infra/README.md": "Words.", "charts/app/README.md": "Words."})
	inEveryFormat(s).Is(0).Omits("changes 1 release")
	s.Land(lab.Files{"docs/guide.md": "Words."})
	inEveryFormat(s).Is(0).Says("changes nothing that is deployed from infra.")
	s.Land(valuesFile("# A comment.\nenv: {MODE: brisk}\nreplicas: 2\nsecret: {KEY: canary-new}"))
	inEveryFormat(s).Is(0).Says("changes no release or object")
	inEveryFormat(s, "--commit", change).Is(0).Says("has moved on by 3 commits", "/app: live")

	s.Land(lab.Files{"charts/app/templates/more.yaml": configMap("more", "a: b")})
	inEveryFormat(s).Says("/app: not live", s.Expand("ConfigMap/$NS/more added"))
	s.Check().Is(0).Says("Not proven: Nothing ties what is deployed to a commit")
}

func TestAMistypedValueWarns(t *testing.T) {
	s := scenario(t)
	s.Deploy(releaseWithValuesFile("replicas: 1", ""))
	s.Deploy(valuesFile("{replicas: 2, secert: {KEY: canary-lost}}"))
	inEveryFormat(s).Is(0, "change-had-no-effect").Says("set secert,", "Did you mean secret?", "spec.replicas: 1 → 2", "infra/values.yaml:1")
	s.Deploy(valuesFile("{replicas: 2, secret: {KEY: canary-lost}, image: example.test/app:1.0}"))
	inEveryFormat(s).Is(0).Says(s.Expand("Secret/$NS/app added"))
}

func TestAddedAndRemovedReleasesAreListed(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(""))
	s.Land(lab.Files{"infra/more.tf": `resource "helm_release" "more" {
  name      = "more"
  namespace = "$NS"
  chart     = "../charts/app"
  wait      = false
  values    = ["{replicas: 1, secret: {KEY: canary-more}}"]
}`})
	inEveryFormat(s).Is(1, "commit-not-applied").Says("changes 1 release.", "/more added: not live")
	lab.Must(t, s.Apply())
	s.Settle()
	inEveryFormat(s).Is(0).Says("/more added (objects: 4): live")
	s.Land(lab.Files{"infra/more.tf": ""})
	inEveryFormat(s).Is(1, "commit-not-applied").Says("/more removed (objects: 4): not live")
	lab.Must(t, s.Apply())
	inEveryFormat(s).Is(0).Says("/more removed: applied")
}

func TestChangesToARepositoryChart(t *testing.T) {
	s := scenario(t)
	repository := chartRepository(t, s, "1.0.0", "1.1.0")
	release := func(version, values string) lab.Files {
		return lab.Files{"infra/main.tf": fmt.Sprintf(`resource "helm_release" "app" {
  name       = "app"
  namespace  = "$NS"
  repository = %q
  chart      = "app"
  version    = %q
  wait       = false
  values     = [%q]
}`, repository, version, values)}
	}
	s.Deploy(release("1.0.0", "replicas: 1"))
	s.Deploy(release("1.0.0", "{replicas: 1, env: {A: one}, podLables: {a: b}}"))
	inEveryFormat(s).Is(0, "change-had-no-effect").Says("Did you mean podLabels?", "/app: live", `"value":"one"`)

	s.Land(release("1.1.0", "{replicas: 1, env: {A: two}, secret: {KEY: canary-key}}"))
	inEveryFormat(s, "--pull-charts=false").Is(1, "commit-not-applied").Says(`version "1.0.0" → "1.1.0"`, "/app: not live", "version of the chart was not pulled")
	inEveryFormat(s).Is(1, "commit-not-applied").Says(`env[name=A].value: "one" → "two"`)
	lab.Must(t, s.Apply())
	s.Settle()
	inEveryFormat(s, "--pull-charts=false").Is(0).Says("Helm's revisions 2 and 3", `env[name=A].value: "one" → "two"`, "/app: live")
}

func TestEveryReleaseThatACommitChangesIsRendered(t *testing.T) {
	s := scenario(t)
	s.Deploy(joined(valuesFile("{replicas: 0, config: {A: one}}"), lab.Files{"infra/main.tf": `resource "helm_release" "app" {
  count     = 12
  name      = "app${count.index}"
  namespace = "$NS"
  chart     = "../charts/app"
  wait      = false
  values    = [file("values.yaml")]
}`}))
	s.Land(valuesFile("{replicas: 0, config: {A: two}}"))
	result := withState(s).Is(1, "commit-not-applied").Says("changes 12 releases.", `data.A: "one" → "two"`, "and 7 more")
	if releases := fmt.Sprint(result.Report.Change.Releases); strings.Count(releases, "data.A changed one two") != 12 {
		t.Errorf("got %s", releases)
	}
}
