package remedy

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/prose"
)

// Helm is `helm VERB NAME ARGS`, for a release in its namespace and cluster.
func Helm(release *evidence.Release, verb string, args ...string) string {
	return Command(release.HelmCommand(verb, args...)...)
}

// ReplaceRelease says what reinstalling a release would destroy, then gives the command. It is
// meant to follow a sentence that suggests doing so.
func ReplaceRelease(workspace evidence.Workspace, release *evidence.Release) string {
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
	return cost + ":\n" + Apply(workspace, release.Intent.Address)
}
