package finding

// Check is the name of a check, such as "rollout".
type Check string

// The checks' names. The report's schema lists them, so they are a closed set.
const (
	CheckBranch   Check = "branch"
	CheckRun      Check = "run"
	CheckRelease  Check = "release"
	CheckManifest Check = "manifest"
	CheckLive     Check = "live"
	CheckRollout  Check = "rollout"
	CheckNodes    Check = "nodes"
	CheckRancher  Check = "rancher"
	CheckGate     Check = "gate"
)

// Code is a kind of finding, with the verdict that such a finding usually has. Its name is part of the public contract.
type Code struct {
	Name    string
	Verdict Verdict
}

// codeGroup is one section of docs/findings.md. A test generates that page from the groups.
type codeGroup struct {
	title, introduction string
	entries             []codeEntry
}

// codeEntry is a code with its explanation in the manual, which is Markdown.
type codeEntry struct {
	Code
	meaning, remedy string
}

// noRemedy is the remedy of a code that asks nothing of the user.
const noRemedy = ""

// add declares a code.
func (g *codeGroup) add(name string, verdict Verdict, meaning, remedy string) Code {
	code := Code{Name: name, Verdict: verdict}
	g.entries = append(g.entries, codeEntry{Code: code, meaning: meaning, remedy: remedy})
	return code
}

var (
	anyCheck     = &codeGroup{title: "Any check"}
	branchCodes  = &codeGroup{title: "branch", introduction: "See [the branch check](checks.md#branch)."}
	runCodes     = &codeGroup{title: "run", introduction: "See [the run check](checks.md#run)."}
	releaseCodes = &codeGroup{title: "release", introduction: "See [the release check](checks.md#release)."}
	addonCodes   = &codeGroup{
		title: "EKS add-ons", introduction: "With `--aws`, the release check compares each [add-on](addons.md) with AWS.",
	}
	manifestCodes = &codeGroup{title: "manifest", introduction: "See [the manifest check](checks.md#manifest)."}
	liveCodes     = &codeGroup{title: "live", introduction: "See [the live check](checks.md#live)."}
	rolloutCodes  = &codeGroup{title: "rollout", introduction: "See [the rollout check](checks.md#rollout)."}
	nodesCodes    = &codeGroup{title: "nodes", introduction: "See [the nodes check](nodes.md#nodes)."}
	rancherCodes  = &codeGroup{title: "rancher", introduction: "See [the rancher check](nodes.md#rancher)."}
	gateCodes     = &codeGroup{title: "gate", introduction: "See [the gate](github.md#the-gate)."}
	previewCodes  = &codeGroup{
		title: "preview",
		introduction: "[`rollcall preview`](preview.md) gives these codes, each under one of the checks above. It also predicts " +
			"`values-carried-over`, `chart-changed`, `write-only-dropped`, `documents-dropped`, `field-left-over`, " +
			"`object-left-over`, `field-not-in-schema`, `change-had-no-effect` and `crd-outdated`.",
	}
)

// codeGroups is in the order of the manual.
var codeGroups = []*codeGroup{
	anyCheck, branchCodes, runCodes, releaseCodes, addonCodes, manifestCodes, liveCodes, rolloutCodes, nodesCodes, rancherCodes,
	previewCodes, gateCodes,
}

// Codes lists the name of every code.
func Codes() []string {
	var names []string
	for _, group := range codeGroups {
		for _, entry := range group.entries {
			names = append(names, entry.Name)
		}
	}
	return names
}

// Any check can give these codes.
var (
	NotChecked = anyCheck.add("skipped", Skipped,
		"The check was not asked for, or has nothing to check.", noRemedy)
	Unreadable = anyCheck.add("unreadable", Unknown,
		"A source could not be read.",
		"The finding names the cause, and any permission that is missing.")
	WrongCluster = anyCheck.add("wrong-cluster", Unknown,
		"The cluster is not the one that the state manages.",
		"Correct `--context`, or `contexts` in `.rollcall.yaml`.")
	FailureStands = anyCheck.add("failure-stands", Unknown,
		"An earlier verification of the same files failed, and it had [evidence that this one lacks](github.md#what-is-posted).",
		"Run that job again, or give this job the same flags.")
	RightMissing = anyCheck.add("right-missing", Unknown,
		"rollcall lacks permission to read the object of a resource that is not a Helm release.",
		"Apply the RBAC rules that the report prints.")
	NothingVerified = anyCheck.add("nothing-verified", Unknown,
		"There was nothing to verify, or a pattern matched nothing.",
		"Check the workspace, the state or the pattern.")
	Interrupted = anyCheck.add("interrupted", Unknown,
		"A signal or the deadline cut the run short.",
		"Run it again.")
	Ignored = anyCheck.add("ignored", Pass,
		"An ignore rule covered the finding.", noRemedy)
)
