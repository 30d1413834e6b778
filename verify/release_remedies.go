package verify

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/shell"
)

func (j *judge) cureCarriedOver(release *evidence.Release) []string {
	first := "1. Set reset_values = true on " + release.Intent.Address
	if len(release.Intent.Module) > 0 {
		first += ", through its module's input"
	}
	return append([]string{
		"Helm keeps the previous values when an upgrade passes none. Cures, safest first:",
		first + ".",
		"2. Set any harmless value, such as a pod label.",
	}, j.replace(release, "3. Replace the release.")...)
}

// restore says how to get back to what Terraform asked for, which an empty plan will not do.
func (j *judge) restore(release *evidence.Release, first string) []string {
	for _, revision := range release.Revisions[1:] {
		if revision.Applied() && asIntended(release, revision) {
			return []string{
				first + " Terraform's plan will not show this. To go back to what it applied:",
				helm(release, "rollback", strconv.Itoa(revision.Number)),
			}
		}
	}
	return append([]string{
		first + " Terraform's plan will not show this. Set reset_values = true on " + release.Intent.Address + ", or change any value, and apply.",
	}, j.replace(release, "As a last resort, replace the release.")...)
}

// replace gives the command that reinstalls a release, with what that would destroy.
func (j *judge) replace(release *evidence.Release, lead string) []string {
	objects := release.Newest().Objects
	var precious []string
	deleted := 0
	for _, ref := range objects.Refs() {
		if kept(objects[ref].Body) {
			continue
		}
		deleted++
		switch ref.Kind {
		case "CustomResourceDefinition":
			precious = append(precious, ref.String()+" with every object of that kind")
		case "PersistentVolumeClaim", "PersistentVolume", "Namespace":
			precious = append(precious, ref.String()+" with its data")
		}
	}
	cost := " That uninstalls it first, which stops its pods and deletes its " + count(deleted, "object")
	if len(precious) > 0 {
		cost += ", including " + some(precious)
	} else {
		cost += " (no CRD or volume claim)"
	}
	return []string{lead + cost + ":", j.applyCommand(release.Intent.Address)}
}

func kept(body map[string]any) bool {
	return strings.EqualFold(strings.TrimSpace(evidence.DigString(body, "metadata", "annotations", "helm.sh/resource-policy")), "keep")
}

// applyCommand applies, replacing the given resources. It uses the API for a VCS workspace, which
// refuses `terraform apply`.
func (j *judge) applyCommand(replace ...string) string {
	workspace := j.Run.Workspace
	if !workspace.VCS {
		return command(append([]string{"terraform", "apply"}, each(replace, func(address string) string { return "-replace=" + address })...)...)
	}
	quote := func(text string) string {
		quoted, _ := json.Marshal(text) // a string always encodes
		return string(quoted)
	}
	body := `{"data":{"type":"runs","attributes":{"replace-addrs":[` + strings.Join(each(replace, quote), ",") + `]},` +
		`"relationships":{"workspace":{"data":{"type":"workspaces","id":` + quote(workspace.ID) + `}}}}}`
	return `  curl -fsS -H "Authorization: Bearer $TFE_TOKEN" ` +
		shell.Join("-H", "Content-Type: application/vnd.api+json", "-d", body, clean(workspace.Address)+"/api/v2/runs")
}
