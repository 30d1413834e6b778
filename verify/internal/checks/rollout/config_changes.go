package rollout

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/verify/internal/drift"
	"github.com/rollcall/rollcall/verify/internal/managed"
)

// consumed is a ConfigMap or Secret that was written after a container started.
type consumed struct {
	use     evidence.ConfigUse
	started time.Time
	meta    metav1.ObjectMeta
	// owners are the units that declare it, or some of its keys.
	owners []*evidence.Unit
}

func ownersOf(units []*evidence.Unit, cluster *evidence.Cluster, ref evidence.Ref) []*evidence.Unit {
	return slices.DeleteFunc(slices.Clone(units), func(unit *evidence.Unit) bool {
		return unit.Cluster != cluster || unit.Newest().Config(ref) == nil
	})
}

// change says who is sure to have changed the data in use since the container started, or is empty.
func (c consumed) change() string {
	for _, owner := range c.owners {
		if change := cmp.Or(c.recordedChange(owner), c.unrecordedChange(owner)); change != "" {
			return change
		}
	}
	return ""
}

// versionAtStart returns the index in an owner's history of what the container read. If it is older
// than every version, a change among those that remain is still certain.
func (c consumed) versionAtStart(owner *evidence.Unit) int {
	at := slices.IndexFunc(owner.History, func(v *evidence.Manifest) bool {
		return v.Wrote(c.use.Ref) && !v.Created.After(c.started)
	})
	if at < 0 {
		return len(owner.History) - 1
	}
	return at
}

// recordedChange goes by the owner's history, since a field manager has one time for all of its fields.
func (c consumed) recordedChange(owner *evidence.Unit) string {
	history, atStart := owner.History, c.versionAtStart(owner)
	// The last write may then have been of something else, long after the newest version was applied.
	if owner.Unrecorded && history[0].Committed.Before(c.started) {
		return ""
	}
	keys := c.changedKeys(history[0], history[atStart])
	if len(keys) == 0 {
		return ""
	}
	culprit := 0
	for culprit+1 < atStart && len(c.changedKeys(history[0], history[culprit+1])) == 0 {
		culprit++
	}
	writer := prose.Capitalize(history[culprit].Name)
	if owner.Direct() {
		writer = owner.Address
	}
	return fmt.Sprintf("%s changed %s in %s", writer, prose.List(keys), c.use.Ref)
}

func (c consumed) changedKeys(now, then *evidence.Manifest) []string {
	ref := c.use.Ref
	before := drift.Comparable(ref, then.Config(ref))
	// Data that the unit did not yet hold came from somewhere that we cannot see.
	if before == nil {
		return nil
	}
	var keys []string
	for _, d := range drift.Objects(drift.Comparable(ref, now.Config(ref)), before, schema.Builtin("v1", ref.Kind)) {
		isKey := len(d.Path) == 2 && (d.Path[0].Name == "data" || d.Path[0].Name == "binaryData")
		if isKey && c.use.Takes(d.Path[1].Name) {
			keys = append(keys, d.Path[1].Name)
		}
	}
	return keys
}

// unrecordedChange is for data that git does not hold, such as a rotated password. A manager's time
// moves only when it changes a field, so the change is certain if the container takes all that it could be.
func (c consumed) unrecordedChange(owner *evidence.Unit) string {
	// An object that was replaced may hold what it held before.
	if !owner.Direct() || !owner.Unrecorded || c.meta.CreationTimestamp.After(c.started) || c.metadataMayHaveChanged(owner) {
		return ""
	}
	for _, entry := range c.meta.ManagedFields {
		if entry.Time == nil || !entry.Time.After(c.started) || !owner.Tool.Manages(entry.Manager) {
			continue
		}
		keys := managed.DataKeys(entry)
		if len(keys) > 0 && !slices.ContainsFunc(keys, func(key string) bool { return !c.use.Takes(key) }) {
			return fmt.Sprintf("%s changed the data of %s", owner.Address, c.use.Ref)
		}
	}
	return ""
}

func (c consumed) metadataMayHaveChanged(owner *evidence.Unit) bool {
	metadata := func(v *evidence.Manifest) map[string]any {
		return nested.Map(drift.Comparable(c.use.Ref, v.Config(c.use.Ref)), "metadata")
	}
	newest := owner.Newest()
	if newest.Committed.IsZero() {
		return len(nested.Map(metadata(newest), "labels"))+len(nested.Map(metadata(newest), "annotations")) > 0
	}
	return slices.ContainsFunc(owner.History[1:c.versionAtStart(owner)+1], func(v *evidence.Manifest) bool {
		return v.Applied && !reflect.DeepEqual(metadata(v), metadata(newest))
	})
}

// lastWriter returns the manager that owns some of the data in use and last wrote the object, if it
// did so after the container started. It leaves out a tool whose history shows that it changed nothing.
func (c consumed) lastWriter() (manager string, at time.Time) {
	at = c.started
	for _, entry := range c.meta.ManagedFields {
		isLater := entry.Time != nil && entry.Time.After(at)
		cleared := slices.ContainsFunc(c.owners, func(owner *evidence.Unit) bool {
			return owner.Tool.Manages(entry.Manager) && c.coveredBy(owner)
		})
		if isLater && !cleared && managed.OwnsData(entry, c.use.Keys) {
			manager, at = entry.Manager, entry.Time.Time
		}
	}
	return manager, at
}

// coveredBy reports whether an owner's history holds all that it has written since the container started.
func (c consumed) coveredBy(owner *evidence.Unit) bool {
	return !owner.Unrecorded && slices.ContainsFunc(owner.History, func(v *evidence.Manifest) bool {
		since := cmp.Or(v.Committed, v.Created)
		return v.First || !since.IsZero() && !since.After(c.started)
	})
}
