package nodegroup

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// unset is shown for a setting that a system does not have.
const unset = "-"

// Find returns the group with a name, or nil.
func Find(groups []evidence.NodeGroupSpec, name string) *evidence.NodeGroupSpec {
	at := slices.IndexFunc(groups, func(group evidence.NodeGroupSpec) bool { return group.Name == name })
	if at >= 0 {
		return &groups[at]
	}
	return nil
}

// Size formats a number of nodes that may be unset.
func Size(n *int) string {
	if n == nil {
		return unset
	}
	return strconv.Itoa(*n)
}

// Differences names the settings that both specs have and that differ, such as "minimum size and version". It is empty if
// there are none.
func Differences(a, b evidence.NodeGroupSpec) string {
	var names []string
	add := func(name, x, y string) {
		if x != y && cmp.Or(x, unset) != unset && cmp.Or(y, unset) != unset {
			names = append(names, name)
		}
	}
	add("minimum size", Size(a.Min), Size(b.Min))
	add("desired size", Size(a.Desired), Size(b.Desired))
	add("maximum size", Size(a.Max), Size(b.Max))
	add("version", a.Version, b.Version)
	add("launch template", a.Template, b.Template)
	// $Latest and $Default name no version that could be compared.
	if !strings.HasPrefix(a.TemplateVersion, "$") && !strings.HasPrefix(b.TemplateVersion, "$") {
		add("launch template version", a.TemplateVersion, b.TemplateVersion)
	}
	return strings.Join(names, " and ")
}
