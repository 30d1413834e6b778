package sources

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/parallel"
)

// readConsumers reads the releases that were only listed, if one of them may have a pod that uses a ConfigMap or a Secret which
// the apply changes or deletes.
func (f *forecasts) readConsumers(ctx context.Context) {
	for cluster, client := range f.clients {
		unread := map[int]*release{}
		for at, r := range f.snapshot.releases {
			if r.records.OnlyListed && f.ev.Releases[at].Cluster == cluster {
				r.records = r.records.Clone()
				unread[at] = &r
			}
		}
		if len(unread) == 0 || !f.mayHaveUnknownConsumer(ctx, cluster) {
			continue
		}
		all := slices.Collect(maps.Values(unread))
		decodeRecords(ctx, client, all)
		readObjects(ctx, client, all)
		for at, r := range unread {
			configured := f.ev.Releases[at].Configured
			f.ev.Releases[at] = r.evidence(cluster)
			f.ev.Releases[at].Configured = configured
		}
	}
}

// mayHaveUnknownConsumer reports whether changed data is used by a pod that belongs to none of the units that were read. It
// reports true if it cannot tell, and if the apply deletes a ConfigMap or a Secret.
func (f *forecasts) mayHaveUnknownConsumer(ctx context.Context, cluster *evidence.Cluster) bool {
	var changed []evidence.Ref
	for _, forecast := range f.ev.Preview.Forecasts {
		if forecast.Unit.Cluster != cluster {
			continue
		}
		refs := changedConfig(forecast)
		// A deletion also matters to a workload that has no pod at the moment, such as a CronJob.
		if slices.ContainsFunc(refs, func(ref evidence.Ref) bool { return forecast.After[ref] == nil }) {
			return true
		}
		changed = append(changed, refs...)
	}
	known := podsOf(f.ev.Units())
	return slices.ContainsFunc(parallel.Group(changed, func(ref evidence.Ref) string { return ref.Namespace }), func(refs []evidence.Ref) bool {
		pods, err := listPods(ctx, f.clients[cluster], refs[0].Namespace)
		isChanged := func(use evidence.ConfigUse) bool { return slices.Contains(refs, use.Ref) }
		return err != nil || slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return !known[pod.UID] && slices.ContainsFunc(evidence.ConfigUses(pod.Namespace, &pod.Spec), isChanged)
		})
	})
}

// podsOf returns the UIDs of the pods of some units' workloads.
func podsOf(units []*evidence.Unit) map[types.UID]bool {
	uids := map[types.UID]bool{}
	for _, unit := range units {
		for _, live := range unit.Live {
			for i := 0; live.Workload != nil && i < len(live.Workload.Pods); i++ {
				uids[live.Workload.Pods[i].UID] = true
			}
		}
	}
	return uids
}

// changedConfig returns the existing ConfigMaps and Secrets that an apply may delete, or write other data to. The cause
// may be the commit, the upgrade itself, or an edit by hand that the apply takes back.
func changedConfig(forecast *evidence.Forecast) []evidence.Ref {
	differ := func(a, b map[string]any) bool { return !reflect.DeepEqual(configData(a), configData(b)) }
	if forecast.After == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Concat(forecast.After.Refs(), forecast.Deployed().Refs()), func(ref evidence.Ref) bool {
		live := forecast.LiveObject(ref).Body
		if live == nil || !ref.Is("", "ConfigMap") && !ref.Is("", "Secret") {
			return true
		}
		deployed, upgraded := forecast.Deployed().Body(ref), forecast.UpgradeWithoutChanges.Body(ref)
		changes := forecast.After[ref] == nil && forecast.Before[ref] != nil ||
			differ(forecast.After.Body(ref), forecast.Before.Body(ref)) || differ(deployed, live) ||
			upgraded != nil && differ(deployed, upgraded)
		return !changes
	})
}

// configData returns the entries of a ConfigMap or a Secret, as the API server stores them.
func configData(body map[string]any) map[string]any {
	data := nested.Merge(nested.Map(body, "data"), nested.Map(body, "binaryData"))
	for key, text := range nested.Map(body, "stringData") {
		data[key] = base64.StdEncoding.EncodeToString(fmt.Append(nil, text))
	}
	return data
}
