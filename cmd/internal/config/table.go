package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Command is one of rollcall's commands, or a set of them.
type Command uint

// The commands that have settings.
const (
	Verify Command = 1 << iota
	Preview
	Gate
	Record
	Serve
	// serveTarget stands for one target of serve. It has the settings of verify, except those that describe a single
	// run.
	serveTarget

	// These sets of commands keep the table short.
	verifying   = Verify | Preview | serveTarget
	oneRun      = Verify | Preview | Gate | Record
	allButServe = oneRun | serveTarget
)

// Origin says where a .rollcall.yaml was read from, which decides which settings the file may set. Origins are bits, so
// one value can also hold a set of them.
type Origin uint

// The origins of a .rollcall.yaml.
const (
	// TrustedFile is a file on disk or on the deployed branch. It may set everything except secrets, and --dir and
	// --config, which are needed to find the file in the first place.
	TrustedFile Origin = 1 << iota
	// ServedRepository is the file in the repository of one of serve's targets. It may say how evidence is judged, and
	// may choose the state as far as the repository's backend block can. It cannot choose where a credential is sent.
	ServedRepository
	// UntrustedBase is the file on the base branch of a preview, when the pull request's author may have written that
	// branch.
	UntrustedBase
	// GateBase is the file on the base branch whose gates `rollcall gate` decides.
	GateBase
	// RefreshBase is the file on the deployed branch, as verify and record read it to refresh the gates. It cannot
	// change the --name and --report-only that those commands started with.
	RefreshBase

	// operator is the origin of variables and of the targets file, which may set everything.
	operator Origin = 0
)

// setting declares one flag. The names of its environment variable and of its key in a file are derived from the flag's
// name.
type setting struct {
	flag  string
	value value
	// initial is the default, as it would be typed.
	initial string
	// isPath means that a value in a file is relative to that file.
	isPath bool
	// isSecret means that .rollcall.yaml refuses the key. The service reads the variable at each use, as it does other
	// credentials, and not once at its start.
	isSecret bool
	// commands are the commands that accept the setting. The commands in unusedBy leave it out of their help, and
	// accept it only so that all the commands of one job can be given the same flags.
	commands, unusedBy Command
	// files is the set of origins from which a .rollcall.yaml may set the setting.
	files Origin
	// alternatives are the flags that select the same thing in another way, as --state does for --workspace. If a
	// source of higher precedence has set one of them, this setting is not set.
	alternatives []string
	// help is the flag's text in --help. The word in backquotes becomes the name of the flag's argument.
	help string
}

// table declares every setting, in the order of --help. Each value writes to a field of s.
func (s *Settings) table() []setting {
	postsByDefault := s.command == Gate || s.command == Record
	return []setting{{
		flag: "workspace", value: textValue(&s.Sources.Workspace), commands: verifying, files: TrustedFile, alternatives: []string{"state"},
		help: "the HCP Terraform workspace, as `ORG/NAME` (default: the cloud block in --dir)",
	}, {
		flag: "tfc-address", value: textValue(&s.Sources.Address), commands: verifying, files: TrustedFile,
		help: "the `URL` of HCP Terraform or Terraform Enterprise",
	}, {
		flag: "run", value: textValue(&s.Sources.Run),
		commands: Verify | Preview, unusedBy: Preview, files: TrustedFile, alternatives: []string{"state"},
		help: "wait for and judge the run with this `ID`",
	}, {
		flag: "state", value: value{kind: "string", set: s.setState}, isPath: true,
		commands: verifying, files: TrustedFile, alternatives: []string{"workspace", "run"},
		help: "a `file` of raw state or show -json output, - for standard input, s3://BUCKET/KEY or an https URL " +
			"(default: the backend block in --dir)",
	}, {
		flag: "terraform-workspace", value: textValue(&s.Sources.TerraformWorkspace),
		commands: verifying, files: TrustedFile | ServedRepository,
		help: "the `name` of the Terraform CLI workspace (default: TF_WORKSPACE, else the selected one)",
	}, {
		flag: "backend-config", value: listValue(&s.Sources.BackendConfig), commands: verifying, files: TrustedFile | ServedRepository,
		help: "a `file` relative to --dir, or a KEY=VALUE, that terraform init is given with -backend-config; repeatable",
	}, {
		flag: "plan", value: textValue(&s.Sources.Plan), isPath: true, commands: Verify | Preview, files: TrustedFile,
		help: "a `file` of show -json output for a plan of the commit, to use instead of rollcall's own evaluation",
	}, {
		flag: "apply-result", value: textValue(&s.Sources.ApplyResult),
		commands: Verify | Preview | Record, unusedBy: Preview, files: TrustedFile,
		help: "the `result` of this job's apply of the commit: success, failure, cancelled or skipped",
	}, {
		flag: "job-status", value: textValue(&s.JobStatus), commands: Verify | Preview, unusedBy: Preview, files: TrustedFile,
		help: "the `status` of this job so far; if it is not success, a pass needs --apply-result success",
	}, {
		flag: "commit", value: textValue(&s.Sources.Commit), commands: verifying | Record, files: TrustedFile, alternatives: []string{"pr"},
		help: "the `SHA` or tag that should be deployed (default: the Actions event, else HEAD)",
	}, {
		flag: "kubeconfig", value: textValue(&s.Sources.Kubeconfig), isPath: true, commands: verifying, files: TrustedFile,
		help: "the kubeconfig `file` (default: the one that kubectl uses)",
	}, {
		flag: "context", value: textValue(&s.Sources.Context), commands: verifying, files: TrustedFile,
		help: "the kube `context`",
	}, {
		flag: "release", value: commaListValue(&s.Sources.Releases), commands: verifying, files: TrustedFile,
		help: "check only the Helm releases that match the glob `NS/NAME`; repeatable, and works without a workspace or state",
	}, {
		flag: "expect-rollout", value: commaListValue(&s.Policy.ExpectRollout),
		commands: verifying, unusedBy: Preview, files: TrustedFile | ServedRepository,
		help: "fail unless the pods of `NS/NAME`, or of a resource's address, were replaced since the commit landed; repeatable",
	}, {
		flag: "pull-charts", value: boolValue(&s.Sources.PullCharts), initial: "true", commands: verifying, files: TrustedFile,
		help: "download repository and OCI charts, and dependencies that are not vendored, and render them",
	}, {
		flag: "trusted-hosts", value: commaListValue(&s.Sources.TrustedHosts), commands: verifying, files: TrustedFile,
		help: "private `hosts` that a preview may read state, modules and charts from, with this machine's credentials",
	}, {
		flag: "timeout", value: durationValue(&s.Timeout), initial: "5m",
		commands: verifying, files: TrustedFile | ServedRepository | UntrustedBase,
		help: "how long to wait while anything is pending; 0 checks once",
	}, {
		flag: "apply-grace", value: durationValue(&s.Policy.ApplyGrace), commands: Verify | Preview, unusedBy: Preview, files: TrustedFile,
		help: "how long after its merge a commit that is not applied yet counts as pending, for a job that does not apply it",
	}, {
		flag: "settle", value: durationValue(&s.Policy.Settle), initial: "30s",
		commands: verifying, unusedBy: Preview, files: TrustedFile | ServedRepository,
		help: "how long new pods must stay up without a restart, extended if a liveness probe takes longer to fail; " +
			"0 turns this wait off",
	}, {
		flag: "aws", value: boolValue(&s.Sources.AWS), commands: verifying, unusedBy: Preview, files: TrustedFile,
		help: "also read add-ons and node groups from the EKS API",
	}, {
		flag: "rancher-kubeconfig", value: textValue(&s.Sources.RancherKubeconfig), isPath: true,
		commands: verifying, unusedBy: Preview, files: TrustedFile,
		help: "the kubeconfig `file` of Rancher's management cluster",
	}, {
		flag: "rancher-context", value: textValue(&s.Sources.RancherContext), commands: verifying, unusedBy: Preview, files: TrustedFile,
		help: "the kube `context` of Rancher's management cluster",
	}, {
		flag: "rancher-cluster", value: textValue(&s.Sources.RancherCluster), commands: verifying, unusedBy: Preview, files: TrustedFile,
		help: "the cluster's display `name` or id in Rancher (default: from state)",
	}, {
		flag: "node-grace", value: durationValue(&s.Policy.NodeGrace), initial: "15m",
		commands: verifying, unusedBy: Preview, files: TrustedFile | ServedRepository,
		help: "how long nodes and machines may stay unready or changing before that counts as a failure",
	}, {
		flag: "pr", value: intValue(&s.Sources.PullRequest), commands: oneRun, files: TrustedFile, alternatives: []string{"commit"},
		help: "the pull request `number` (default: from the Actions event)",
	}, {
		flag: "dir", value: textValue(&s.Sources.Dir), commands: allButServe,
		help: "the Terraform root's `directory` (default: the workspace's, else .)",
	}, {
		flag: "var-file", value: listValue(&s.Sources.VarFiles),
		commands: allButServe, files: TrustedFile | ServedRepository | GateBase | RefreshBase,
		help: "a var `file` that Terraform was given, relative to --dir; repeatable",
	}, {
		flag: "var", value: listValue(&s.Sources.Vars),
		commands: allButServe, files: TrustedFile | ServedRepository | GateBase | RefreshBase,
		help: "a variable that Terraform was given, as `NAME=VALUE`; repeatable",
	}, {
		flag: "repo", value: textValue(&s.Sources.Repo), commands: allButServe, files: TrustedFile,
		help: "the git `remote`: a name, a URL or a path (default: origin, else the branch's upstream, else the only one)",
	}, {
		flag: "branch", value: textValue(&s.Sources.Branch), commands: allButServe, files: TrustedFile | GateBase | UntrustedBase,
		help: "the deployed `branch` (default: the workspace's, else the remote's)",
	}, {
		flag: "github", value: boolValue(&s.GitHub), initial: strconv.FormatBool(postsByDefault), commands: oneRun, files: TrustedFile,
		help: "post to GitHub, using GITHUB_TOKEN, GITHUB_REPOSITORY and GITHUB_API_URL",
	}, {
		flag: "name", value: textValue(&s.Policy.Name), commands: allButServe, files: TrustedFile | GateBase | UntrustedBase,
		help: "the environment's `name`, in comments, statuses and labels",
	}, {
		flag: "notify-url", value: textValue(&s.NotifyURL), isSecret: true, commands: verifying | Serve, unusedBy: Preview,
		help: "the `URL` of a webhook, such as Slack's, that is told of each change of verdict",
	}, {
		flag: "report-only", value: boolValue(&s.Policy.ReportOnly),
		commands: allButServe, files: TrustedFile | ServedRepository | GateBase | UntrustedBase,
		help: "report everything, exit 0, and post no failing status",
	}, {
		flag: "format", value: textValue(&s.Format), initial: "text", commands: oneRun, unusedBy: Record, files: TrustedFile,
		help: "the report's `format`: text, json, markdown or junit",
	}, {
		flag: "output", value: listValue(&s.Outputs), commands: oneRun, unusedBy: Record, files: TrustedFile,
		help: "also write the report as `FORMAT=FILE`; repeatable",
	}, {
		flag: "config", value: textValue(&s.ConfigFile), commands: allButServe,
		help: "the configuration `file` (default: " + FileName + " in --dir)",
	}, {
		flag: "strict", value: boolValue(&s.Policy.Strict),
		commands: allButServe, unusedBy: Record, files: TrustedFile | ServedRepository | UntrustedBase,
		help: "fail on warnings",
	}, {
		flag: "hide-values", value: boolValue(&s.Policy.HideValues),
		commands: allButServe, unusedBy: Record, files: TrustedFile | ServedRepository,
		help: "show which fields differ, but never their values (default: true in a public repository)",
	}, {
		flag: "targets", value: textValue(&s.Service.TargetsFile), commands: Serve,
		help: "the `file` that lists what to verify",
	}, {
		flag: "listen", value: textValue(&s.Service.Listen), initial: "127.0.0.1:8080", commands: Serve,
		help: "the `address` of the page, the API, metrics and webhooks",
	}, {
		flag: "once", value: boolValue(&s.Service.Once), commands: Serve,
		help: "verify each target once, print a table, and exit",
	}, {
		flag: "secrets-dir", value: textValue(&s.Service.SecretsDir), commands: Serve,
		help: "a `directory` with a file for each variable, such as GITHUB_TOKEN, read again at every use",
	}, {
		flag: "verbose", value: boolValue(&s.Verbose), commands: oneRun | Serve, unusedBy: Record, files: TrustedFile,
		help: "show every check, note, finding and exemption, whole values, and progress",
	}, {
		flag: "fetch-modules", value: boolValue(&s.Sources.FetchModules), initial: "true", commands: allButServe, files: TrustedFile,
		help: "download remote Terraform modules",
	}, {
		flag: "cache-dir", value: textValue(&s.Sources.CacheDir), isPath: true, commands: allButServe, files: TrustedFile,
		help: "the `directory` that keeps modules, charts and indexes between runs (default: rollcall in the user's cache)",
	}, {
		flag: "ca-file", value: textValue(&s.CAFile), isPath: true, commands: allButServe, files: TrustedFile,
		help: "a `file` of more certificate authorities to trust for HCP Terraform, state backends, git, modules, charts and GitHub",
	}, {
		flag: "request-timeout", value: durationValue(&s.RequestTimeout), initial: "30s", commands: allButServe, files: TrustedFile,
		help: "how long to wait for a server that sends nothing",
	}}
}

// settingsOfCommand returns the rows of the table that s's command accepts.
func (s *Settings) settingsOfCommand() []setting {
	return slices.DeleteFunc(s.table(), func(each setting) bool { return each.commands&s.command == 0 })
}

// lookUp returns a flag's row of the table, so that the caller can read what the row declares. Setting the row's value
// has no effect on any Settings in use.
func lookUp(flag string) setting {
	table := new(Settings).table()
	return table[slices.IndexFunc(table, func(each setting) bool { return each.flag == flag })]
}

func (s setting) mayBeSetBy(origin Origin) bool { return origin == operator || s.files&origin != 0 }

// variable is the setting's name in the environment: report-only is ROLLCALL_REPORT_ONLY.
func (s setting) variable() string {
	return "ROLLCALL_" + strings.ToUpper(strings.ReplaceAll(s.flag, "-", "_"))
}

var hyphenated = regexp.MustCompile(`-[a-z]`)

// key is the setting's name in a file: report-only is reportOnly.
func (s setting) key() string {
	return hyphenated.ReplaceAllStringFunc(s.flag, func(pair string) string { return strings.ToUpper(pair[1:]) })
}
