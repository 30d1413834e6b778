package forecast

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/verify/internal/apiserver"
)

// rejectedManifest returns the rules of kubernetes_manifest that an object breaks. The provider checks them when it plans.
func (o *Outcome) rejectedManifest(ref evidence.Ref) (rules []string) {
	if !o.isType("kubernetes_manifest") {
		return nil
	}
	body := o.After.Body(ref)
	if body["status"] != nil {
		rules = append(rules, "must not have a status")
	}
	switch namespace := nested.Value(body, "metadata", "namespace"); {
	case slices.Contains(o.Unserved, ref):
	case ref.Namespace != "" && (namespace == nil || namespace == ""):
		rules = append(rules, "needs metadata.namespace")
	case ref.Namespace == "" && namespace != nil:
		rules = append(rules, "must not have metadata.namespace, since its kind has no namespaces")
	}
	return rules
}

// inconsistent returns the fields of a kubernetes_manifest that the API server gives back in another form than the plan has.
// Terraform fails on such a field, unless it is in computed_fields.
func (o *Outcome) inconsistent(ref evidence.Ref, w write) []fieldpath.Path {
	if !o.isType("kubernetes_manifest") || o.Definitions[ref].Value == nil || o.After[ref] == nil {
		return nil
	}
	request := o.request(ref, nil)
	request.Object = w.wanted
	return slices.DeleteFunc(apiserver.Rewritten(apiserver.Review(request).Stored), func(path fieldpath.Path) bool {
		// Ignored has stringData under the name data.
		dotted := strings.Replace(strings.Join(path.Keys(), "."), "stringData", "data", 1) + "."
		return path[0].Name == "metadata" || slices.ContainsFunc(o.After[ref].Ignored, func(computed evidence.IgnoredField) bool {
			return computed.Path == "" || strings.HasPrefix(dotted, computed.Path+".")
		})
	})
}
