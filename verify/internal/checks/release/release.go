// Package release checks that Helm's newest revision of each release is deployed, and has the chart and values that
// Terraform's state records. With --aws, it also compares each EKS add-on in state with what AWS reports. Start at
// Check, and then judge.
package release

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/checks"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/identity"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
)

// Check judges each release and add-on, and lists the resources in state that rollcall does not verify.
func Check(in checks.Input) []*finding.Draft {
	problem := in.State.Problem
	switch {
	case problem != nil && problem == in.Run.Problem:
		return finding.List(finding.NotChecked.New("the workspace could not be read"))
	case problem != nil:
		return finding.List(finding.FromProblem(problem))
	}
	var drafts []*finding.Draft
	for _, mismatch := range in.Identity.Mismatches {
		drafts = append(drafts, wrongCluster(in.State, mismatch))
	}
	for _, releases := range in.Identity.Collisions {
		drafts = append(drafts, collision(in.Terraform(), releases))
	}
	reported := map[*evidence.Problem]bool{}
	for _, release := range in.Releases {
		unit := release.Unit()
		switch {
		case release.Problem != nil && release.Problem == release.Cluster.Problem:
			if !reported[release.Problem] {
				reported[release.Problem] = true
				drafts = append(drafts, finding.FromProblem(release.Problem).In(release.Cluster))
			}
		case !in.Identity.Misplaced(unit):
			for _, d := range judge(in, release) {
				drafts = append(drafts, d.About(unit))
			}
		}
	}
	return slices.Concat(drafts, addons(in), orphans(in), notCovered(in))
}

// wrongCluster reports that the kubeconfig does not seem to lead to the cluster that the state manages.
func wrongCluster(state evidence.State, mismatch identity.Mismatch) *finding.Draft {
	fix := "Point --kubeconfig or --context at the cluster that this state manages."
	if mismatch.Alias != "" {
		fix = "Map the provider alias to its cluster in .rollcall.yaml: contexts: {" + mismatch.Alias + ": KUBE_CONTEXT}."
	} else if state.NoAliases {
		fix += " If it spans clusters, pass the raw state, which names each resource's provider alias," +
			" and map those under contexts in .rollcall.yaml."
	}
	return finding.WrongCluster.New("Cluster %s does not look like the one that this state manages", mismatch.Cluster.Name).
		In(mismatch.Cluster).WithDetails(mismatch.Reason).
		WithRemedy(fix + " If this is the right cluster and it was rebuilt, apply so that the state catches up.")
}

// notCovered reports what was not verified: a --release pattern that matches nothing, a state without releases, and
// resources that reach the cluster but are of a type that rollcall does not verify.
func notCovered(in checks.Input) []*finding.Draft {
	var drafts []*finding.Draft
	for _, pattern := range in.Unmatched {
		drafts = append(drafts, finding.NothingVerified.New("--release %s matches no release", pattern).WithRemedy(
			"Write it as NAMESPACE/NAME, where either part may be a glob, and check that this is the right cluster."))
	}
	if len(in.Releases) == 0 && len(in.Unmatched) == 0 {
		drafts = append(drafts, noReleases(in))
	}
	if others := in.State.Unverified; len(others) > 0 {
		drafts = append(drafts, finding.NotVerified.New("Not verified: %s in state that also reach the cluster",
			prose.Count(len(others), "other resource")).WithDetails(others...))
	}
	return drafts
}

// noReleases judges a state that has no helm_release. That is fine if the commit removed the last one or there is
// something else to verify. Otherwise the state is probably the wrong one.
func noReleases(in checks.Input) *finding.Draft {
	removesLast := slices.ContainsFunc(in.Configuration.All(), func(d *evidence.ConfiguredResource) bool {
		return slices.ContainsFunc(d.Changes, func(c evidence.Change) bool { return c.IsWholeResource() && c.WantAbsent })
	})
	if removesLast || len(in.Resources) > 0 || in.Nodes.Skipped == "" || in.Rancher.Skipped == "" {
		return finding.NotChecked.New("the state holds no helm_release")
	}
	return finding.NothingVerified.New("The state holds no release, object or node group, so nothing was verified").
		WithRemedy("Check that this is the right workspace or state file.")
}

// judge returns the first thing that is wrong with a release. If nothing is, it returns a pass and any warnings.
func judge(in checks.Input, release *evidence.Release) []*finding.Draft {
	switch {
	case release.Problem != nil:
		return finding.List(finding.FromProblem(release.Problem))
	case !release.Installed():
		return finding.List(missing(in, release))
	case release.Newest().Status != "deployed":
		return finding.List(unfinished(in, release))
	case release.InState == nil:
		return finding.List(deployed(release))
	case release.InState.ValuesProblem != nil:
		return finding.List(finding.FromProblem(release.InState.ValuesProblem))
	case !releasediff.Matches(release, release.Newest()):
		return finding.List(explainMismatch(in, release))
	}
	return finding.List(
		cmp.Or(reusedValues(release), deployed(release)),
		upgradeReverted(release),
		tainted(in.Terraform(), release.InState),
		ignoredChanges(in, release),
		overridden(in, release),
		unusedValues(in, release),
	)
}

// deployed returns the passing finding for a release, with notes on what could not be verified.
func deployed(release *evidence.Release) *finding.Draft {
	newest, inState := release.Newest(), release.InState
	d := finding.Deployed.New("revision %d of %s %s is deployed", newest.Number, newest.Chart, newest.ChartVersion)
	if inState == nil {
		d.Summary += "; there is no state to compare it with"
		return d
	}
	d.Summary += " with Terraform's values"
	if release.WriteOnlyUnnamed() {
		d.WithNotes("Values from set_wo are not in state, so they and any other extra values were not verified.")
	} else if inState.WriteOnly {
		d.WithNotes("Values from set_wo are not in state. Helm has each of them, but their contents were not verified.")
	}
	if inState.Reuses() {
		d.WithNotes("With reuse_values, state does not show all the values, so extra ones were not verified.")
	}
	if madeByHand(release) {
		d.WithNotes(fmt.Sprintf(
			"Revision %d was made outside Terraform, but has the chart and values that Terraform asks for.", newest.Number))
	}
	if inState.Deposed {
		d.WithNotes("State also holds a deposed copy of " + inState.Address + ", which was not checked.")
	}
	return d
}
