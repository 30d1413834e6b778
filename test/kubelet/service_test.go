//go:build e2e && linux

package kubelet

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

// ownImage follows the Dockerfile's last stage. The lab's binary is not static, so its libraries are added.
func ownImage(s *lab.Scenario) image {
	dockerfile, err := os.ReadFile(filepath.Join(lab.Root(), "Dockerfile"))
	lab.Must(s, err)
	var config ocispec.ImageConfig
	for line := range strings.Lines(string(dockerfile)) {
		switch instruction, argument, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "FROM":
			config = ocispec.ImageConfig{}
		case "USER":
			config.User = argument
		case "ENV":
			config.Env = append(config.Env, argument)
		case "ENTRYPOINT":
			lab.Must(s, json.Unmarshal([]byte(argument), &config.Entrypoint))
		}
	}
	binary, err := lab.Binary()
	lab.Must(s, err)
	files := map[string]string{"/rollcall": binary}
	libraries, _ := s.Try("ldd", binary) // it fails for a static one
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(libraries, -1) {
		files[library] = library
	}
	built, err := images.build("rollcall", config, files)
	lab.Must(s, err)
	return built
}

func TestOurImageAndChartRunAsAPod(t *testing.T) {
	s := scenario(t)
	s.Install(workload(s, "Deployment", "", ""))
	repository := strings.TrimSuffix(ownImage(s).name, ":rollcall")
	values := s.File("values.yaml", s.Expand(`
image: {repository: "`+repository+`", tag: rollcall}
targets: [{name: app, release: $NS/app, settle: 1s}]
env: [{name: ROLLCALL_API_TOKEN, value: canary-api-token}]
`))
	s.RunHelm("install", "rollcall", filepath.Join(lab.Root(), "charts", "rollcall"), "--values", values)
	s.Verify("--release", s.Namespace+"/rollcall", "--timeout", "5m").Is(0)

	address := s.Kubectl("get", "pods", "-l", "app.kubernetes.io/name=rollcall", "-o", "jsonpath={.items[0].status.podIP}")
	service := &lab.Service{T: t, Address: address + ":8080", Token: "canary-api-token"}
	service.Await("app", verify.Pass)
	s.Kubectl("set", "env", "deployment/web", "MODE=debug")
	service.Await("app", verify.Fail, "MODE")
}
