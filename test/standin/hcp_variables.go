package standin

import (
	"fmt"
	"maps"
	"net/http"
)

// variables serves no value of a sensitive variable, as HCP Terraform does not.
func variables(owner string, all []Object) []Object {
	served := []Object{}
	for i, attributes := range all {
		attributes = maps.Clone(attributes)
		if attributes["category"] == nil {
			attributes["category"] = "terraform"
		}
		if attributes["sensitive"] == true {
			attributes["value"] = nil
		}
		served = append(served, Object{"type": "vars", "id": fmt.Sprintf("var-%s-%d", owner, i), "attributes": attributes})
	}
	return served
}

func (h *HCP) listVariableSets(w http.ResponseWriter, r *http.Request) {
	sets, included := []Object{}, []Object{}
	for i, attributes := range h.VariableSets {
		id := fmt.Sprint("varset-", i)
		own, _ := attributes["vars"].([]Object)
		links := []Object{}
		for _, variable := range variables(id, own) {
			links = append(links, Object{"type": "vars", "id": variable["id"]})
			if r.URL.Query().Get("include") == "vars" {
				included = append(included, variable)
			}
		}
		attributes = maps.Clone(attributes)
		delete(attributes, "vars")
		sets = append(sets, Object{"type": "varsets", "id": id, "attributes": attributes, "relationships": Object{"vars": Object{"data": links}}})
	}
	reply(w, http.StatusOK, Object{"data": sets, "included": included})
}
