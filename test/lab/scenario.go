package lab

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/test/standin"
)

// Scenario is a World with a namespace of its own on a real cluster. rollcall runs as the reader;
// kubectl, helm and terraform run as the administrator.
type Scenario struct {
	*World
	Cluster   *ControlPlane
	Namespace string
	// Provider, Helm and Engine may be changed before their first use.
	Provider, Helm, Engine Program
	// OtherProviders are those that the configuration needs besides Helm's.
	OtherProviders []Program

	initialised bool
}

var namespaces atomic.Int64

// NewScenario starts a scenario. In the text that it is given, $NS stands for its namespace.
func NewScenario(t T, cluster *ControlPlane) *Scenario {
	t.Helper()
	s := &Scenario{
		World: NewWorld(t), Cluster: cluster, Namespace: fmt.Sprintf("ns%d", namespaces.Add(1)),
		Provider: Provider3, Helm: Helm3, Engine: Terraform,
	}
	s.Use(Kubectl, Terraform, Helm3)
	maps.Copy(s.Env, map[string]string{
		"KUBECONFIG": cluster.Reader, "KUBE_CONFIG_PATH": cluster.Admin, "TF_DATA_DIR": filepath.Join(s.Home, "terraform"),
		"TF_CLI_ARGS_apply": "-auto-approve -no-color", "TF_IN_AUTOMATION": "1",
	})
	s.Objects("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	return s
}

// Expand fills in $NS.
func (s *Scenario) Expand(text string) string { return strings.ReplaceAll(text, "$NS", s.Namespace) }

// Objects applies YAML documents to the namespace.
func (s *Scenario) Objects(documents string) {
	s.Helper()
	Must(s, s.Cluster.Apply(s.Namespace, s.Expand(documents)))
}

// AsAdmin runs work with the administrator's kubeconfig in the environment.
func (s *Scenario) AsAdmin(work func()) {
	s.Helper()
	defer func(previous string) { s.Env["KUBECONFIG"] = previous }(s.Env["KUBECONFIG"])
	s.Env["KUBECONFIG"] = s.Cluster.Admin
	work()
}

// Kubectl runs kubectl in the namespace.
func (s *Scenario) Kubectl(args ...string) string {
	s.Helper()
	return s.Exec(s.Path(Kubectl), append([]string{"--kubeconfig", s.Cluster.Admin, "-n", s.Namespace}, args...)...)
}

// TryHelm runs helm in the namespace.
func (s *Scenario) TryHelm(args ...string) (string, error) {
	return s.Try(s.Path(s.Helm), append(args, "--kubeconfig", s.Cluster.Admin, "-n", s.Namespace)...)
}

// RunHelm runs a helm command that must succeed.
func (s *Scenario) RunHelm(args ...string) string {
	s.Helper()
	out, err := s.TryHelm(args...)
	Must(s, err)
	return out
}

// ChartOf writes a chart with one template, outside the checkout, and returns its directory.
func (s *Scenario) ChartOf(template string) string {
	s.File("chart/templates/all.yaml", s.Expand(template))
	return filepath.Dir(s.File("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"))
}

// Install installs or upgrades the release app from one template, without Terraform and without waiting.
func (s *Scenario) Install(template string, args ...string) {
	s.Helper()
	s.RunHelm(append([]string{"upgrade", "--install", "app", s.ChartOf(template), "--disable-openapi-validation"}, args...)...)
}

// Settle waits until the namespace's workloads have only current, ready pods.
func (s *Scenario) Settle() {
	s.Helper()
	Must(s, Eventually(func() error { return s.Cluster.Settled(s.Namespace) }))
}

// NextSecond waits for the clock to tick, since Kubernetes dates things in whole seconds.
func NextSecond() {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1100 * time.Millisecond)))
}

// Check verifies the namespace's releases with only a kubeconfig, waiting for what is pending.
func (s *Scenario) Check(args ...string) Result {
	s.Helper()
	return s.Verify(append([]string{"--release", s.Namespace + "/*", "--timeout", "60s"}, args...)...)
}

// Chain verifies the whole chain from the workspace, waiting for what is pending.
func (s *Scenario) Chain(args ...string) Result {
	s.Helper()
	return s.Verify(append([]string{"--workspace", standin.Workspace, "--timeout", "60s"}, args...)...)
}

// Mend runs the commands that a code's findings print, as the administrator, and applies any
// run that they ask the workspace for.
func (s *Scenario) Mend(r Result, code string) {
	s.Helper()
	s.inRoot(func() { s.Remedy(r, code) })
	var queued [][]string
	s.HCP.Update(func() { queued, s.HCP.Queued = s.HCP.Queued, nil })
	for _, addresses := range queued {
		var args []string
		for _, address := range addresses {
			args = append(args, "-replace="+address)
		}
		Must(s, s.Apply(args...))
	}
	if s.initialised {
		s.HCP.SetState(s.State())
	}
}

// inRoot runs work in the root as the administrator, since the kubectl provider prefers KUBECONFIG.
func (s *Scenario) inRoot(work func()) {
	defer func(previous string) { s.Dir = previous }(s.Dir)
	if s.initialised {
		s.Dir = filepath.Join(s.Checkout, "infra")
	}
	s.AsAdmin(work)
}

// Release returns a root with the release app of the chart app, to which body adds arguments.
func Release(body string) Files {
	return Files{"infra/main.tf": `resource "helm_release" "app" {
  name      = "app"
  namespace = "$NS"
  chart     = "../charts/app"
  wait      = false
` + body + "\n}\n"}
}

// Land merges files as a pull request. The first also brings the chart app.
func (s *Scenario) Land(files Files) *standin.Pull {
	s.Helper()
	all := Files{}
	if len(s.GitHub.Pulls) == 0 {
		all = s.foundation()
	}
	for name, content := range files {
		all[name] = s.Expand(content)
	}
	return s.Merge("Change the deployment", all)
}

func (w *World) foundation() Files {
	files := Chart(w, "app", "charts/app")
	files[".gitignore"] = "*.tfstate*\n.terraform*\n"
	return files
}

// Deploy lands files, applies them with Terraform, and waits for the pods.
func (s *Scenario) Deploy(files Files) *standin.Pull {
	s.Helper()
	pull := s.Land(files)
	Must(s, s.Apply())
	s.Settle()
	return pull
}

// UseProviderMirror makes `terraform init` install the lab's providers.
func (s *Scenario) UseProviderMirror() {
	s.Helper()
	mirrors := ""
	for _, provider := range append([]Program{s.Provider}, s.OtherProviders...) {
		mirrors += fmt.Sprintf("filesystem_mirror { path = %q }\n", s.Path(provider))
	}
	s.Env["TF_CLI_CONFIG_FILE"] = s.File("terraform.rc", "provider_installation {\n"+mirrors+"}\n")
}

// Init runs `terraform init` with the lab's providers. Apply does so if need be.
func (s *Scenario) Init(args ...string) {
	s.Helper()
	s.UseProviderMirror()
	s.initialised = true
	s.Terraform(append([]string{"init"}, args...)...)
}

// Apply runs Terraform on the checkout, and tells the workspace of the run and its state.
func (s *Scenario) Apply(args ...string) error {
	s.Helper()
	if !s.initialised {
		s.Init()
	}
	var err error
	s.inRoot(func() { _, err = s.Try(s.Path(s.Engine), append([]string{"apply"}, args...)...) })
	run := standin.Run{Commit: s.Git("rev-parse", "HEAD"), ApplyStarted: true}
	if err != nil {
		run.Status = "errored"
	}
	s.HCP.AddRun(run)
	s.HCP.SetState(s.State())
	return err
}

// Terraform runs a Terraform command in the root.
func (s *Scenario) Terraform(args ...string) (out string) {
	s.Helper()
	s.inRoot(func() { out = s.Exec(s.Path(s.Engine), args...) })
	return out
}

// StateFile is where Terraform keeps the scenario's state.
func (s *Scenario) StateFile() string { return filepath.Join(s.Checkout, "infra", "terraform.tfstate") }

// State returns Terraform's raw state.
func (s *Scenario) State() []byte {
	s.Helper()
	state, err := os.ReadFile(s.StateFile())
	Must(s, err)
	return state
}
