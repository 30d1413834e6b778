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

// usedConfig is a ConfigMap or Secret that a container uses, and that was written after the container started. Its
// methods work out whether that write changed the data which the container reads.
type usedConfig struct {
	use     evidence.ConfigUse
	started time.Time
	meta    metav1.ObjectMeta
	// owners are the units that declare the object, or some of its keys.
	owners []*evidence.Unit
}

// ownersOf returns the units that declare a ConfigMap or Secret in the given cluster.
func ownersOf(units []*evidence.Unit, cluster *evidence.Cluster, ref evidence.Ref) []*evidence.Unit {
	return slices.DeleteFunc(slices.Clone(units), func(unit *evidence.Unit) bool {
		return unit.Cluster != cluster || unit.Newest().Config(ref) == nil
	})
}

// change returns a sentence that says who changed the data in use since the container started. It returns "" unless the
// change is certain.
func (c usedConfig) change() string {
	for _, owner := range c.owners {
		if change := cmp.Or(c.recordedChange(owner), c.unrecordedChange(owner)); change != "" {
			return change
		}
	}
	return ""
}

// versionAtStart returns the index, in an owner's history, of the version that the container read when it started. If
// the container is older than the whole history, it returns the oldest version, since any change after that is still
// certain.
func (c usedConfig) versionAtStart(owner *evidence.Unit) int {
	at := slices.IndexFunc(owner.History, func(v *evidence.Manifest) bool {
		return v.Wrote(c.use.Ref) && !v.Created.After(c.started)
	})
	if at < 0 {
		return len(owner.History) - 1
	}
	return at
}

// recordedChange looks for a change in the owner's history of manifests. managedFields could not show which keys
// changed, because it has one timestamp for all of a manager's fields.
func (c usedConfig) recordedChange(owner *evidence.Unit) string {
	history, atStart := owner.History, c.versionAtStart(owner)
	// The newest version was committed before the container started, and the history does not show every write. The
	// later write may have changed something else, long after that version was applied.
	if owner.HistoryMayBeIncomplete && history[0].Committed.Before(c.started) {
		return ""
	}
	keys := c.changedKeys(history[0], history[atStart])
	if len(keys) == 0 {
		return ""
	}
	changedIn := 0
	for changedIn+1 < atStart && len(c.changedKeys(history[0], history[changedIn+1])) == 0 {
		changedIn++
	}
	writer := prose.Capitalize(history[changedIn].Name)
	if owner.WrittenDirectly() {
		writer = owner.Address
	}
	return fmt.Sprintf("%s changed %s in %s", writer, prose.List(keys), c.use.Ref)
}

// changedKeys returns the keys that the container reads and that differ between two versions of the unit.
func (c usedConfig) changedKeys(now, then *evidence.Manifest) []string {
	ref := c.use.Ref
	before := drift.Comparable(ref, then.Config(ref))
	// If the earlier version did not declare the object, rollcall cannot know what data the container read.
	if before == nil {
		return nil
	}
	var keys []string
	for _, d := range drift.Objects(drift.Comparable(ref, now.Config(ref)), before, schema.Builtin("v1", ref.Kind)) {
		isKey := len(d.Path) == 2 && (d.Path[0].Name == "data" || d.Path[0].Name == "binaryData")
		if isKey && c.use.ReadsKey(d.Path[1].Name) {
			keys = append(keys, d.Path[1].Name)
		}
	}
	return keys
}

// unrecordedChange looks for a change to data that is not in git, such as a rotated password. A field manager's
// timestamp moves only when it changes a field. So if Terraform's timestamp moved, the metadata stayed the same, and
// the container reads every key that Terraform owns, then a key that the container reads has changed.
func (c usedConfig) unrecordedChange(owner *evidence.Unit) string {
	// An object that was recreated has new timestamps, but may have the same data as before.
	if !owner.WrittenDirectly() || !owner.HistoryMayBeIncomplete ||
		c.meta.CreationTimestamp.After(c.started) || c.metadataMayHaveChanged(owner) {
		return ""
	}
	for _, entry := range c.meta.ManagedFields {
		if entry.Time == nil || !entry.Time.After(c.started) || !owner.Tool.Manages(entry.Manager) {
			continue
		}
		keys := managed.DataKeys(entry)
		if len(keys) > 0 && !slices.ContainsFunc(keys, func(key string) bool { return !c.use.ReadsKey(key) }) {
			return fmt.Sprintf("%s changed the data of %s", owner.Address, c.use.Ref)
		}
	}
	return ""
}

// metadataMayHaveChanged reports whether the owner's write could have been to labels or annotations, rather than to the
// data.
func (c usedConfig) metadataMayHaveChanged(owner *evidence.Unit) bool {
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

// lastWriter returns the field manager that most recently wrote the object after the container started, among those
// that own some of the data in use. It skips a tool whose history is complete, because change would have found what
// that tool changed. manager is "" if there is none.
func (c usedConfig) lastWriter() (manager string, at time.Time) {
	at = c.started
	for _, entry := range c.meta.ManagedFields {
		isLater := entry.Time != nil && entry.Time.After(at)
		ruledOut := slices.ContainsFunc(c.owners, func(owner *evidence.Unit) bool {
			return owner.Tool.Manages(entry.Manager) && c.coveredBy(owner)
		})
		if isLater && !ruledOut && managed.OwnsData(entry, c.use.Keys) {
			manager, at = entry.Manager, entry.Time.Time
		}
	}
	return manager, at
}

// coveredBy reports whether an owner's history includes everything that the owner has written since the container
// started.
func (c usedConfig) coveredBy(owner *evidence.Unit) bool {
	return !owner.HistoryMayBeIncomplete && slices.ContainsFunc(owner.History, func(v *evidence.Manifest) bool {
		since := cmp.Or(v.Committed, v.Created)
		return v.First || !since.IsZero() && !since.After(c.started)
	})
}
