package predict

import (
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/parallel"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
)

// keptHooks reads from the cluster those hooks of a render that may have left an object which is now out of date.
func (r *Release) keptHooks(hooks evidence.Objects, madeBy *repeatable) evidence.KeptHooks {
	kept := evidence.KeptHooks{Want: evidence.Objects{}, Live: map[evidence.Ref]evidence.Current{}}
	for ref, hook := range hooks {
		if staysInCluster(ref, hook) && !r.writtenByNewestRevision(ref, hook) {
			kept.Want[ref] = hook
		}
	}
	refs, anyExists := kept.Want.Refs(), false
	read := func(ref evidence.Ref) evidence.Current { return r.cluster.Object(ref, hooks[ref].APIVersion) }
	for i, current := range parallel.Map(refs, read) {
		kept.Live[refs[i]] = current
		anyExists = anyExists || current.Value != nil
	}
	if anyExists {
		kept.Repeats = madeBy.repeats(hooksOf)
		// What a hook takes from .Release rightly stays as it was at the install.
		install := madeBy.request
		install.Release = revisionOptions(r.facts, 1, true)
		if atInstall, err := r.render(install); err == nil {
			kept.Repeats = append(kept.Repeats, atInstall.hooks)
		}
	}
	return kept
}

// staysInCluster reports whether a hook's object outlasts the install or upgrade that made it, and still has an effect.
// A Job or a Pod has none once it has finished.
func staysInCluster(ref evidence.Ref, hook *evidence.Object) bool {
	runsOnce := ref.Is("batch", "Job") || ref.Is("", "Pod")
	return !runsOnce && !hook.DeletedAfterRun() && (hook.RunsOn("install") || hook.RunsOn("upgrade"))
}

// writtenByNewestRevision reports whether the newest revision wrote a hook's object, as the chart has it now.
func (r *Release) writtenByNewestRevision(ref evidence.Ref, hook *evidence.Object) bool {
	newest := r.facts.Newest()
	switch {
	case newest.Objects[ref] != nil:
		return true // the object is now part of the manifest
	case newest.Hooks[ref] != hook:
		return false
	case r.facts.Restored(newest) > 0:
		return hook.RunsOn("rollback")
	}
	return newest.Install || hook.RunsOn("upgrade")
}

// crds parses a chart's crds/ files, and reads each definition from the cluster. source is nil for Helm's copy of the chart.
func (r *Release) crds(files []chart.CRD, source *helmchart.Chart) []evidence.CRD {
	const apiVersion = "apiextensions.k8s.io/v1"
	var crds []evidence.CRD
	for _, file := range files {
		objects := evidence.Objects{}
		_ = r.records.Parser().Parse(string(file.File.Data), objects) // Helm could not have applied what follows an error
		_, name, _ := strings.Cut(filepath.ToSlash(file.Filename), "/")
		for _, ref := range objects.Refs() {
			inManifest := r.facts.Newest() != nil && r.facts.Newest().Objects[ref] != nil
			if ref.Kind == "CustomResourceDefinition" && objects[ref].APIVersion == apiVersion && !inManifest {
				inDependency := source != nil && !source.HasOwnFile(name)
				crds = append(crds, evidence.CRD{Ref: ref, File: name, InDependency: inDependency, Want: objects[ref].Body})
			}
		}
	}
	return parallel.Map(crds, func(crd evidence.CRD) evidence.CRD {
		crd.Live = r.cluster.Object(crd.Ref, apiVersion)
		return crd
	})
}
