// Package lab runs rollcall against real parts on loopback: a Kubernetes control plane, Terraform,
// Helm and git, with stand-ins only for the hosted services. It is for tests and the demo.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// Program is something that the lab runs, with the conda-forge package that has it.
type Program struct {
	Name, Package, Version string
	// versionFlag makes it print its version. A copy on PATH is used if that is of the same minor line.
	versionFlag string
}

// The lab's programs.
var (
	etcd              = Program{"etcd", "etcd", "3.4.16", "--version"}
	apiServer         = Program{"kube-apiserver", "kubernetes-server", "1.34.3", "--version"}
	controllerManager = Program{"kube-controller-manager", "kubernetes-server", "1.34.3", "--version"}
	scheduler         = Program{"kube-scheduler", "kubernetes-server", "1.34.3", "--version"}
	Kubelet           = Program{"kubelet", "kubernetes-server", "1.34.3", "--version"}
	Kubectl           = Program{"kubectl", "kubernetes-client", "1.34.3", "version --client"}
	Terraform         = Program{"terraform", "terraform", "1.15.5", "version"}
	Tofu              = Program{"tofu", "opentofu", "1.11.5", "version"}
	Terragrunt        = Program{"terragrunt", "terragrunt", "1.0.6", "--version"}
	Helm3             = Program{"helm", "kubernetes-helm", "3.19", "version"}
	Helm4             = Program{"helm", "kubernetes-helm", "4.2.0", "version"}
	minio             = Program{"minio", "minio-server", "2025.01.20.14.49.07", "--version"}
	node              = Program{"node", "nodejs", "22.22.3", "--version"}
	Act               = Program{"act", "act", "0.2.87", "--version"}
	Actionlint        = Program{"actionlint", "actionlint", "1.7.12", "-version"}
	GolangciLint      = Program{"golangci-lint", "golangci-lint", "2.12.2", "version"}
	Goreleaser        = Program{"goreleaser", "goreleaser", "2.11.2", "--version"}
	AWSCLI            = Program{"aws", "awscli", "2.36.47", "--version"}
	Provider3         = Program{Package: "terraform-provider-helm", Version: "3.1.2"}
	Provider2         = Program{Package: "terraform-provider-helm", Version: "2.17.0"}

	KubernetesProvider  = Program{Package: "terraform-provider-kubernetes", Version: "3.1.0"}
	KubernetesProvider2 = Program{Package: "terraform-provider-kubernetes", Version: "2.38.0"}
	KubectlProvider     = Program{Package: "terraform-provider-kubectl", Version: "2.1.3"}
	RandomProvider      = Program{Package: "terraform-provider-random", Version: "3.9.0"}
	AWSProvider         = Program{Package: "terraform-provider-aws", Version: "6.46.0"}
)

var (
	installing sync.Mutex
	located    = map[Program]string{}
)

// Root is the repository's directory.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

func cacheDir() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return cmp.Or(os.Getenv("LAB_CACHE"), filepath.Join(cache, "rollcall-lab"))
}

// Path finds the program, installing it if need be. For a provider it is the mirror directory.
func (p Program) Path() (string, error) {
	installing.Lock()
	defer installing.Unlock()
	if located[p] == "" {
		path, err := p.locate()
		if err != nil {
			return "", err
		}
		located[p] = path
	}
	return located[p], nil
}

func (p Program) locate() (string, error) {
	ctx := context.Background()
	if path, err := exec.LookPath(p.Name); err == nil {
		probe := exec.CommandContext(ctx, path, strings.Fields(p.versionFlag)...)
		probe.Env = append(os.Environ(), "CHECKPOINT_DISABLE=1")
		out, _ := probe.CombinedOutput()
		if minor := strings.Join(strings.Split(p.Version, ".")[:2], ".") + "."; strings.Contains(string(out), "v"+minor) || strings.Contains(" "+string(out), " "+minor) {
			return path, nil
		}
	}
	prefix := filepath.Join(cacheDir(), p.Package+"-"+p.Version)
	path := filepath.Join(prefix, "bin", p.Name)
	if p.Name == "" {
		path = filepath.Join(prefix, "plugins")
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	for _, installer := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(installer); err != nil {
			continue
		}
		fmt.Fprintf(os.Stderr, "lab: installing %s %s into %s\n", p.Package, p.Version, prefix)
		out, err := exec.CommandContext(ctx, installer, "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", p.Package+"="+p.Version).CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("install %s %s: %w\n%s", p.Package, p.Version, err, out)
		}
		return path, nil
	}
	return "", fmt.Errorf("the lab needs %s %s: put it on PATH, or install micromamba so that the lab can get it from conda-forge", p.Package, p.Version)
}

// Unpack returns a directory that holds the files of some Debian packages. They are not installed, and the machine's
// own lists of packages are left as they are.
func Unpack(name string, packages ...string) (string, error) {
	return unpack(name, "download", packages)
}

// unpackWithDependencies is like Unpack, and adds the packages that those depend on and the machine lacks.
func unpackWithDependencies(name string, packages ...string) (string, error) {
	const download = `install --yes --download-only --no-install-recommends -o Debug::NoLocking=true -o Dir::Cache::Archives="$work"`
	return unpack(name, download, packages)
}

// unpack fetches the packages with the given command of apt-get.
func unpack(name, download string, packages []string) (string, error) {
	dir := filepath.Join(cacheDir(), name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	script := `work=$(mktemp -d "$0.XXXXXX") && trap 'rm -rf "$work"' EXIT && cd "$work" && mkdir -p lists/partial partial cache
		apt() { apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" -o APT::Sandbox::User=root "$@"; }
		apt update && apt ` + download + ` "$@" && for each in *.deb; do dpkg-deb -x "$each" files; done && mv files "$0"`
	fmt.Fprintf(os.Stderr, "lab: unpacking %s into %s\n", strings.Join(packages, ", "), dir)
	if err := os.MkdirAll(cacheDir(), 0o750); err != nil {
		return "", err
	}
	if out, err := exec.CommandContext(context.Background(), "sh", append([]string{"-ec", script, dir}, packages...)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("unpack %s: %w\n%s", strings.Join(packages, ", "), err, out)
	}
	return dir, nil
}

// Prepare installs or builds all that a cluster needs, for a caller that is about to leave the network.
func Prepare(programs ...Program) error {
	_, kwokErr := kwok()
	_, err := Binary()
	for _, program := range append(programs, etcd, apiServer, Kubectl, Terraform, Helm3) {
		_, pathErr := program.Path()
		err = errors.Join(err, pathErr)
	}
	return errors.Join(kwokErr, err)
}

// kwok returns KWOK, built from the tools module unless it is on PATH, and the directory of its stages.
var kwok = sync.OnceValues(func() (found struct{ program, stages string }, err error) {
	kwok := tool{module: "sigs.k8s.io/kwok", command: "cmd/kwok"}
	source, err := kwok.source()
	if err != nil {
		return found, err
	}
	found.stages = filepath.Join(source, "kustomize", "stage")
	if found.program, err = exec.LookPath("kwok"); err != nil {
		found.program, err = kwok.build(source)
	}
	return found, err
})

// Binary builds rollcall into bin/, where make build puts it, and returns its path.
var Binary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(Root(), "bin", "rollcall")
	if out, err := exec.CommandContext(context.Background(), "go", "-C", Root(), "build", "-o", path, "./cmd/rollcall").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build rollcall: %w\n%s", err, out)
	}
	return path, nil
})
