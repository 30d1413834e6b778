package preview

import (
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/verify/internal/forecast"
)

// placed identifies an object among those of every cluster.
type placed struct {
	cluster *evidence.Cluster
	ref     evidence.Ref
}

// index relates objects to the rest of the apply, so that a check of one object need not search every resource.
type index struct {
	// declaredBy holds the outcomes that have an object after the apply.
	declaredBy map[placed][]*forecast.Outcome
	// usedBy holds the deployed workloads, other than Jobs, that have pods and use a ConfigMap or a Secret.
	usedBy map[placed][]workload
	// getsNewPods holds the workloads whose pods the apply affects. That includes pods that will stay on the old template, as with
	// the OnDelete strategy, because podFaults reports those.
	getsNewPods map[placed]bool
}

type workload struct {
	ref  evidence.Ref
	live *evidence.LiveObject
}

func newIndex(in Input) index {
	x := index{declaredBy: map[placed][]*forecast.Outcome{}, usedBy: map[placed][]workload{}, getsNewPods: map[placed]bool{}}
	for _, o := range in.Outcomes {
		for ref := range o.After {
			key := placed{o.Unit.Cluster, ref}
			x.declaredBy[key] = append(x.declaredBy[key], o)
		}
		for _, object := range o.Objects {
			if object.Pods.Fate != "" {
				x.getsNewPods[placed{o.Unit.Cluster, object.Ref}] = true
			}
		}
	}
	for _, unit := range in.Deployed {
		for _, ref := range unit.Newest().Objects.Refs() {
			if live := unit.Live[ref]; live != nil && live.Workload != nil && len(live.Workload.Pods) > 0 && ref.Kind != "Job" {
				x.addUses(unit.Cluster, workload{ref, live})
			}
		}
	}
	return x
}

func (x index) addUses(cluster *evidence.Cluster, user workload) {
	isListed := map[evidence.Ref]bool{}
	for _, use := range user.live.Workload.Uses {
		if key := (placed{cluster, use.Ref}); !isListed[use.Ref] {
			isListed[use.Ref], x.usedBy[key] = true, append(x.usedBy[key], user)
		}
	}
}
