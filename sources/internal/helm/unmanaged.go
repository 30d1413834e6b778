package helm

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/kube"
	"github.com/rollcall/rollcall/sources/internal/parallel"
)

// currentObjects returns a reader for the objects that are in no manifest.
func currentObjects(ctx context.Context, client *kube.Client) func(evidence.Ref, string) evidence.Current {
	var known parallel.Memo[evidence.Ref, *map[string]any]
	return func(ref evidence.Ref, apiVersion string) evidence.Current {
		body, err := known.Get(ref, func() (*map[string]any, error) {
			resource, err := client.Resource(apiVersion, ref.Kind)
			if err != nil {
				return nil, err
			}
			return kube.Get[map[string]any](ctx, client, kube.Query{Resource: resource, Namespace: ref.Namespace}, ref.Name)
		})
		switch {
		case errors.Is(err, kube.ErrForbidden):
			return evidence.Current{}
		case errors.Is(err, kube.ErrNotServed):
			return evidence.Current{Done: true}
		case body == nil:
			return evidence.Fetch[map[string]any](nil, err)
		}
		return evidence.Found(*body)
	}
}

// keptHooks reads those of a render's hooks that may have left an object which is out of date.
func (r *Renderer) keptHooks(hooks evidence.Objects, madeBy job) evidence.KeptHooks {
	kept := evidence.KeptHooks{Want: evidence.Objects{}, Live: map[evidence.Ref]evidence.Current{}}
	for ref, hook := range hooks {
		if staysInCluster(ref, hook) && !r.writtenByNewest(ref, hook) {
			kept.Want[ref] = hook
		}
	}
	refs, anyExists := kept.Want.Refs(), false
	read := func(ref evidence.Ref) evidence.Current { return r.current(ref, hooks[ref].APIVersion) }
	for i, current := range parallel.Map(refs, read) {
		kept.Live[refs[i]] = current
		anyExists = anyExists || current.Value != nil
	}
	if anyExists {
		madeBy.onlyHooks = true
		kept.Twins = twinsOf(madeBy)
		// What a hook takes from .Release rightly stays as it was at the install.
		madeBy.options.Revision, madeBy.options.IsInstall, madeBy.options.IsUpgrade = 1, true, false
		if atInstall, err := madeBy.run(); err == nil {
			kept.Twins = append(kept.Twins, atInstall)
		}
	}
	return kept
}

// staysInCluster leaves out a Job or a Pod, which has no effect once it has finished.
func staysInCluster(ref evidence.Ref, hook *evidence.Object) bool {
	runsOnce := ref.Is("batch", "Job") || ref.Is("", "Pod")
	return !runsOnce && !hook.DeletedAfterRun() && (hook.RunsOn("install") || hook.RunsOn("upgrade"))
}

// writtenByNewest reports whether the newest revision wrote a hook's object, as the chart has it now.
func (r *Renderer) writtenByNewest(ref evidence.Ref, hook *evidence.Object) bool {
	newest := r.release.Newest()
	switch {
	case newest.Objects[ref] != nil:
		return true // the manifest has taken it over
	case newest.Hooks[ref] != hook:
		return false
	case r.release.Restored(newest) > 0:
		return hook.RunsOn("rollback")
	}
	return newest.Install || hook.RunsOn("upgrade")
}

// crds reads the definitions in a chart's crds/ files from the cluster. source is nil for Helm's copy.
func (r *Renderer) crds(files []chart.CRD, source *Chart) []evidence.CRD {
	const apiVersion = "apiextensions.k8s.io/v1"
	var crds []evidence.CRD
	for _, file := range files {
		objects := evidence.Objects{}
		_ = r.release.parser.stream(string(file.File.Data), objects) // Helm could not have applied what follows an error
		_, name, _ := strings.Cut(filepath.ToSlash(file.Filename), "/")
		for _, ref := range objects.Refs() {
			inManifest := r.release.Installed() && r.release.Newest().Objects[ref] != nil
			if ref.Kind == "CustomResourceDefinition" && objects[ref].APIVersion == apiVersion && !inManifest {
				packed := source != nil && !source.hasOwnFile(name)
				crds = append(crds, evidence.CRD{Ref: ref, File: name, Packed: packed, Want: objects[ref].Body})
			}
		}
	}
	return parallel.Map(crds, func(crd evidence.CRD) evidence.CRD {
		crd.Live = r.current(crd.Ref, apiVersion)
		return crd
	})
}
