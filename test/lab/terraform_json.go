package lab

import (
	"encoding/json"
	"path/filepath"
)

// SchemaBlock is a block as `terraform providers schema -json` prints it.
type SchemaBlock struct {
	Attributes map[string]struct {
		Type               any
		Required, Optional bool
	}
	BlockTypes map[string]struct {
		NestingMode string `json:"nesting_mode"`
		MinItems    int    `json:"min_items"`
		Block       SchemaBlock
	} `json:"block_types"`
}

// ResourceSchema is the schema of one resource type.
type ResourceSchema struct {
	Version int
	Block   SchemaBlock
}

// ResourceSchemas prepares a root for the scenario's kubernetes provider, and asks that for its resource types.
func (s *Scenario) ResourceSchemas() map[string]ResourceSchema {
	s.Land(Files{"infra/provider.tf": `provider "kubernetes" {}`})
	s.Init()
	var printed struct {
		Providers map[string]struct {
			Resources map[string]ResourceSchema `json:"resource_schemas"`
		} `json:"provider_schemas"`
	}
	Must(s, json.Unmarshal([]byte(s.Terraform("providers", "schema", "-json")), &printed))
	return printed.Providers["registry.terraform.io/hashicorp/kubernetes"].Resources
}

// PlannedChange is what a plan would do to one resource.
type PlannedChange struct {
	Actions       []string
	Before, After any
	AfterUnknown  any     `json:"after_unknown"`
	ReplacePaths  [][]any `json:"replace_paths"`
}

// Plan returns what Terraform would do, by address.
func (s *Scenario) Plan(args ...string) map[string]PlannedChange {
	s.Helper()
	saved := filepath.Join(s.Home, "saved.plan")
	s.Terraform(append([]string{"plan", "-no-color", "-parallelism=30", "-out=" + saved}, args...)...)
	var plan struct {
		Changes []struct {
			Address string
			Change  PlannedChange
		} `json:"resource_changes"`
	}
	Must(s, json.Unmarshal([]byte(s.Terraform("show", "-json", saved)), &plan))
	changes := map[string]PlannedChange{}
	for _, each := range plan.Changes {
		changes[each.Address] = each.Change
	}
	return changes
}
