package remedy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/releasediff"
)

// Helm returns the command `helm VERB NAME ARGS` for a release, with its namespace and cluster.
func Helm(release *evidence.Release, verb string, args ...string) string {
	return helmCommand(release.Cluster, release.Namespace, slices.Concat(strings.Fields(verb), []string{release.Name}, args)...)
}

// GetManifest returns the command that prints the manifest of an installed release.
func GetManifest(unit *evidence.Unit) string {
	return helmCommand(unit.Cluster, unit.HelmRevision.Namespace, "get", "manifest", unit.HelmRevision.Name)
}

// rollBackToNewest returns a rollback to the current revision, which restores what that revision declares.
func rollBackToNewest(unit *evidence.Unit) string {
	revision := unit.HelmRevision
	args := []string{"rollback", revision.Name, strconv.Itoa(revision.Number)}
	if unit.Tool.ServerSide {
		args = append(args, "--force-conflicts")
	}
	return helmCommand(unit.Cluster, revision.Namespace, args...)
}

func helmCommand(cluster *evidence.Cluster, namespace string, args ...string) string {
	words := slices.Concat([]string{"helm"}, args, []string{"-n", namespace})
	if cluster.Context != "" {
		words = append(words, "--kube-context", cluster.Context)
	}
	if cluster.Kubeconfig != "" {
		words = append(words, "--kubeconfig", cluster.Kubeconfig)
	}
	return Command(words...)
}

// ReplaceRelease says what reinstalling a release would destroy, then gives the command. It is
// meant to follow a sentence that suggests doing so.
func ReplaceRelease(terraform evidence.Terraform, release *evidence.Release) string {
	tool, objects := release.Unit().Tool, release.Newest().Objects
	var withData []string
	deleted := 0
	for _, ref := range objects.Refs() {
		if tool.Keeps(objects[ref].Body) {
			continue
		}
		deleted++
		switch ref.Kind {
		case "CustomResourceDefinition":
			withData = append(withData, ref.String()+" with every object of that kind")
		case "PersistentVolumeClaim", "PersistentVolume", "Namespace":
			withData = append(withData, ref.String()+" with its data")
		}
	}
	cost := "That uninstalls it first, which stops its pods and deletes its " + prose.Count(deleted, "object")
	if len(withData) > 0 {
		cost += ", including " + prose.List(withData)
	} else {
		cost += " (no CRD or volume claim)"
	}
	lost := releasediff.OnlyInHelm(release)
	if release.InState.Reuses() && len(lost) > 0 {
		cost += ", and forgets the values that only Helm holds (" + prose.List(lost) + ")"
	}
	return cost + ":\n" + Apply(terraform, release.InState.Address)
}

// Upgrade completes a remedy that makes Terraform upgrade a release. If the release uses set_wo, it adds a warning that
// the upgrade would drop those values.
func Upgrade(release *evidence.Release, fix string) string {
	if release.InState == nil || !release.InState.WriteOnly {
		return fix
	}
	return fix + " Raise set_wo_revision in the same change, or the provider drops the values of set_wo."
}

// StopReusing is the remedy for a release in which reuse_values has kept the default values of an older chart version.
func StopReusing(release *evidence.Release) string {
	fix := "With reuse_values, every upgrade keeps the old chart's defaults, whatever its version. " +
		"Replace it with reset_values = true on " + release.InState.Address + ", and apply."
	lost := releasediff.OnlyInHelm(release)
	if len(lost) > 0 {
		fix += " That forgets the values that only Helm holds, so first set those that you need: " + prose.List(lost) + "."
	}
	return Upgrade(release, fix)
}
