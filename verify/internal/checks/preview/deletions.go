package preview

import (
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/verify/internal/finding"
	"github.com/rollcall/rollcall/verify/internal/forecast"
)

// deletedWith says, for each kind whose deletion loses data, what is deleted along with the object.
var deletedWith = map[string]string{
	"PersistentVolumeClaim":    "with its data",
	"PersistentVolume":         "with its data",
	"Namespace":                "with everything in it",
	"CustomResourceDefinition": "with every object of that kind",
}

// deletions warns that the apply will delete or replace an object whose deletion loses data. Otherwise it returns nil.
func deletions(o *forecast.Outcome) *finding.Draft {
	var lost []string
	for _, object := range o.Objects {
		along := deletedWith[object.Ref.Kind]
		if along != "" && isDeleted(object) {
			lost = append(lost, object.Ref.String()+" "+along)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	fix := "To keep it, annotate it with helm.sh/resource-policy: keep in an earlier change."
	if o.Unit.WrittenDirectly() {
		fix = "To keep it, leave the resource as it is, or replace the resource with a removed block that has destroy = false."
	}
	return finding.DataDeleted.New("The apply will delete %s", prose.List(lost)).WithRemedy(fix)
}
