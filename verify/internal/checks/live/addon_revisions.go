package live

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
)

// revisionLag is how long a controller may take to record a new pod template.
const revisionLag = 10 * time.Second

// revision is a pod template in a workload's history.
type revision struct {
	created metav1.Time
	number  int64
	// first means that the workload has no earlier revision.
	first    bool
	template map[string]any
}

// revisionsSince returns the revisions that were created within revisionLag after a write, oldest first. An older
// revision is of no use, because it may come from an earlier version of the add-on or from an earlier edit. workload
// may be nil.
func revisionsSince(workload *evidence.Workload, written time.Time) []revision {
	if workload == nil {
		return nil
	}
	var all []revision
	add := func(meta metav1.ObjectMeta, number int64, data []byte) {
		var body map[string]any
		lag := meta.CreationTimestamp.Sub(written)
		if lag < 0 || lag > revisionLag || kubejson.Unmarshal(data, &body) != nil {
			return
		}
		template := nested.Map(body, "spec", "template")
		delete(template, "$patch")
		delete(nested.Map(template, "metadata", "labels"), "pod-template-hash")
		all = append(all, revision{created: meta.CreationTimestamp, number: number, template: template})
	}
	oldest := true
	for _, set := range workload.ReplicaSets {
		number, _ := strconv.ParseInt(set.Annotations["deployment.kubernetes.io/revision"], 10, 64)
		data, _ := json.Marshal(set) // it came from JSON
		add(set.ObjectMeta, number, data)
		oldest = oldest && !set.CreationTimestamp.Time.Before(written)
	}
	for _, r := range workload.Revisions {
		add(r.ObjectMeta, r.Revision, r.Data.Raw)
		oldest = oldest && !r.CreationTimestamp.Time.Before(written)
	}
	slices.SortFunc(all, func(a, b revision) int {
		return cmp.Or(a.created.Compare(b.created.Time), cmp.Compare(a.number, b.number))
	})
	if len(all) > 0 {
		all[0].first = oldest
	}
	return all
}
