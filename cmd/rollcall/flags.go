package main

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/cmd/internal/config"
	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/verify"
)

// settings is everything that flags, variables and the configuration file decide.
type settings struct {
	sources sources.Options
	policy  verify.Policy

	// droppedStates are the values of --state that a later one replaced.
	droppedStates             []string
	config, caFile, jobStatus string
	timeout, requestTimeout   time.Duration
	format                    string
	outputs                   []string
	github, verbose           bool
	gatePaths                 []string
	// hideValues is the flag itself, whose default depends on the repository.
	hideValues *pflag.Flag
}

// lastValue is a string flag that remembers the values that a later one replaced.
type lastValue struct {
	value    *string
	replaced *[]string
}

func (v lastValue) String() string { return *v.value }
func (v lastValue) Type() string   { return "string" }

func (v lastValue) Set(value string) error {
	if *v.value != "" && *v.value != value {
		*v.replaced = append(*v.replaced, sources.DisplayState(*v.value))
	}
	*v.value = value
	return nil
}

func (s *settings) commonFlags(flags *pflag.FlagSet, postByDefault bool) {
	flags.SortFlags = false
	flags.IntVar(&s.sources.PullRequest, "pr", 0, "the pull request `number` (default: from the Actions event)")
	flags.StringVar(&s.sources.Dir, "dir", "", "the Terraform root's `directory` (default: the workspace's, else .)")
	flags.StringArrayVar(&s.sources.VarFiles, "var-file", nil, "a var `file` that Terraform was given, relative to --dir; repeatable")
	flags.StringArrayVar(&s.sources.Vars, "var", nil, "a variable that Terraform was given, as `NAME=VALUE`; repeatable")
	flags.StringVar(&s.sources.Repo, "repo", "", "the git `remote`: a name, a URL or a path (default: origin, else the branch's upstream, else the only one)")
	flags.StringVar(&s.sources.Branch, "branch", "", "the deployed `branch` (default: the workspace's, else the remote's)")
	flags.BoolVar(&s.github, "github", postByDefault, "post to GitHub, using GITHUB_TOKEN, GITHUB_REPOSITORY and GITHUB_API_URL")
	flags.StringVar(&s.policy.Name, "name", "", "the environment's `name`, in comments, statuses and labels")
	flags.BoolVar(&s.policy.ReportOnly, "report-only", false, "report everything, exit 0, and post no failing status")
	flags.StringVar(&s.format, "format", "text", "the report's `format`: text, json, markdown or junit")
	flags.StringArrayVar(&s.outputs, "output", nil, "also write the report as `FORMAT=FILE`; repeatable")
	flags.StringVar(&s.config, "config", "", "the configuration `file` (default: "+config.FileName+" in --dir)")
	flags.BoolVar(&s.policy.Strict, "strict", false, "fail on warnings")
	flags.BoolVar(&s.policy.HideValues, "hide-values", false, "show paths and never values (default: true in a public repository)")
	s.hideValues = flags.Lookup("hide-values")
	flags.BoolVar(&s.verbose, "verbose", false, "show every check, note, finding and exemption, whole values, and progress")
	flags.BoolVar(&s.sources.FetchModules, "fetch-modules", true, "download remote Terraform modules")
	flags.StringVar(&s.sources.CacheDir, "cache-dir", "", "the `directory` that keeps modules, charts and indexes between runs (default: rollcall in the user's cache)")
	flags.StringVar(&s.caFile, "ca-file", "", "a `file` of more certificate authorities to trust for HCP Terraform, state backends, git, modules, charts and GitHub")
	flags.DurationVar(&s.requestTimeout, "request-timeout", 30*time.Second, "how long a server may stay silent")
}

func (s *settings) verifyFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.sources.Workspace, "workspace", "", "the HCP Terraform workspace, as `ORG/NAME` (default: the cloud block in --dir)")
	flags.StringVar(&s.sources.Address, "tfc-address", "", "the `URL` of HCP Terraform or Terraform Enterprise")
	flags.StringVar(&s.sources.Run, "run", "", "wait for and judge the run with this `ID`")
	flags.Var(lastValue{&s.sources.State, &s.droppedStates}, "state", "a `file` of raw state or show -json output, - for standard input, s3://BUCKET/KEY or an https URL (default: the backend block in --dir)")
	flags.StringVar(&s.sources.Plan, "plan", "", "a `file` of show -json output for a plan of the commit, in place of our own evaluation")
	flags.StringVar((*string)(&s.sources.ApplyResult), "apply-result", "", "the `result` of this job's apply of the commit: success, failure, cancelled or skipped")
	flags.StringVar(&s.jobStatus, "job-status", "", "the `status` of this job so far; anything but success needs --apply-result success to pass")
	flags.StringVar(&s.sources.Commit, "commit", "", "the `SHA` or tag that should be deployed (default: the Actions event, else HEAD)")
	flags.StringVar(&s.sources.Kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: as kubectl)")
	flags.StringVar(&s.sources.Context, "context", "", "the kube `context`")
	flags.StringSliceVar(&s.sources.Releases, "release", nil, "check only `NS/NAME`, a glob; repeatable, and enough without a workspace or state")
	flags.StringSliceVar(&s.policy.ExpectRollout, "expect-rollout", nil, "fail unless the pods of `NS/NAME`, or of a resource's address, were replaced since the commit landed; repeatable")
	flags.BoolVar(&s.sources.PullCharts, "pull-charts", true, "download repository and OCI charts, and dependencies that are not vendored, and render them")
	flags.StringSliceVar(&s.sources.TrustedHosts, "trusted-hosts", nil, "private `hosts` that a preview may read state, modules and charts from, with this machine's credentials")
	flags.DurationVar(&s.timeout, "timeout", 5*time.Minute, "how long to wait while anything is pending; 0 checks once")
	flags.DurationVar(&s.policy.Settle, "settle", 30*time.Second, "how long new pods must stay up without a restart, or longer if a liveness probe takes longer to fail; 0 waits for neither")
	flags.BoolVar(&s.sources.AWS, "aws", false, "also ask the EKS API")
	flags.StringVar(&s.sources.RancherKubeconfig, "rancher-kubeconfig", "", "the kubeconfig `file` of Rancher's management cluster")
	flags.StringVar(&s.sources.RancherContext, "rancher-context", "", "the kube `context` of Rancher's management cluster")
	flags.StringVar(&s.sources.RancherCluster, "rancher-cluster", "", "the cluster's display `name` or id in Rancher (default: from state)")
	flags.DurationVar(&s.policy.NodeGrace, "node-grace", 15*time.Minute, "how long nodes and machines may be in flux before that fails")
	s.commonFlags(flags, false)
}

// resourceAddress matches how the address of a unit that is not a release begins.
var resourceAddress = regexp.MustCompile(`^(module|kubernetes_\w+|kubectl_manifest|aws_eks_addon)\.`)

// check refuses what cannot work, and makes the network.
func (s *settings) check() (err error) {
	where := s.sources
	switch {
	case where.State != "" && (where.Workspace != "" || where.Run != ""):
		return errors.New("--state cannot be combined with --workspace or --run")
	case s.policy.Name != "" && !config.ValidName(s.policy.Name):
		return errors.New("--name may have " + config.NameSyntax)
	case s.github && len(where.Releases) > 0 && s.policy.Name == "":
		return errors.New("--github with --release needs a --name, so that a partial result cannot pass for the whole")
	case s.timeout < 0 || s.requestTimeout <= 0 || s.policy.Settle < 0 || s.policy.NodeGrace < 0 || where.PullRequest < 0:
		return errors.New("--timeout, --settle, --node-grace and --pr cannot be negative, and --request-timeout must be above 0")
	}
	expectedReleases := slices.DeleteFunc(slices.Clone(s.policy.ExpectRollout), resourceAddress.MatchString)
	for _, pattern := range slices.Concat(where.Releases, expectedReleases) {
		if _, err := path.Match(pattern, ""); err != nil || strings.Count(pattern, "/") != 1 {
			return fmt.Errorf("%q is not NAMESPACE/NAME; either part may be a glob, as in */web", pattern)
		}
	}
	for i, assignment := range where.Vars {
		if name, _, ok := strings.Cut(assignment, "="); !ok || name == "" {
			return fmt.Errorf("--var number %d is not NAME=VALUE", i+1)
		}
	}
	if _, err := s.destinations(); err != nil {
		return err
	}
	if err := checkApplyResult(where.ApplyResult); err != nil {
		return err
	}
	s.policy.Narrowed, s.sources.NeedsCommit = len(where.Releases) > 0, s.github || len(s.policy.ExpectRollout) > 0
	s.sources.Network, err = httpx.NewNetwork(s.caFile, s.requestTimeout)
	return err
}

// sourceOptions adds the process's input and variables to what the flags say.
func (s *settings) sourceOptions(c *console) sources.Options {
	options := s.sources
	options.Stdin, options.Env, options.CacheDir = c.in, c.vars, cacheDir(options.CacheDir, c.vars)
	// A job that has failed may have done so in its apply.
	options.JobFailed = s.jobStatus != "" && s.jobStatus != "success" && options.ApplyResult != evidence.ApplySucceeded
	return options
}

// cacheDir returns the directory that was named, or else ours in the user's cache. It is empty for a user with no home.
func cacheDir(named string, vars env.Vars) string {
	if users := vars.CacheHome(); named == "" && users != "" {
		return filepath.Join(users, "rollcall")
	}
	return named
}
