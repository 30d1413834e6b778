// Package remedy writes the commands that findings tell people to run.
package remedy

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/internal/shell"
)

// indent marks a line of a remedy as a shell command.
const indent = "  "

// Wait is the remedy for whatever is still in progress.
const Wait = "Wait, or raise --timeout."

// Command is a line to paste. No word can break out of it onto a line of its own.
func Command(words ...string) string {
	safe := make([]string, len(words))
	for i, word := range words {
		safe[i] = strings.ReplaceAll(word, "\n", " ")
	}
	return indent + shell.Join(safe...)
}

// Kubectl is a command that reaches the same cluster as we did. The namespace may be empty.
func Kubectl(cluster *evidence.Cluster, namespace string, args ...string) string {
	words := append([]string{"kubectl"}, args...)
	addFlag := func(name, value string) {
		if value != "" {
			words = append(words, name, value)
		}
	}
	addFlag("-n", namespace)
	addFlag("--context", cluster.Context)
	addFlag("--kubeconfig", cluster.Kubeconfig)
	return Command(words...)
}

var notInShellNames = regexp.MustCompile(`\W`)

// Apply applies, replacing the given resources. It uses the API for a VCS workspace, which refuses
// `terraform apply`.
func Apply(terraform evidence.Terraform, replace ...string) string {
	if !terraform.VCS {
		words := []string{terraform.Program, "apply"}
		for _, file := range terraform.VarFiles {
			words = append(words, "-var-file="+file)
		}
		for _, address := range replace {
			words = append(words, "-replace="+address)
		}
		line := Command(words...)
		for _, name := range terraform.Vars {
			// The shell refuses the line until the user has set the variable.
			line += " -var " + shell.Quote(prose.Sanitize(name)) + `="${TF_VAR_` + notInShellNames.ReplaceAllString(name, "_") + `:?}"`
		}
		return line
	}
	// Strings always encode.
	addresses, _ := json.Marshal(append([]string{}, replace...))
	id, _ := json.Marshal(terraform.ID)
	body := fmt.Sprintf(`{"data":{"type":"runs","attributes":{"replace-addrs":%s},`+
		`"relationships":{"workspace":{"data":{"type":"workspaces","id":%s}}}}}`, addresses, id)
	url := prose.Sanitize(terraform.Address) + "/api/v2/runs"
	return indent + `curl -fsS -H "Authorization: Bearer $TFE_TOKEN" ` +
		shell.Join("-H", "Content-Type: application/vnd.api+json", "-d", body, url)
}

// State is a command of the program that applies the root, for one that only edits state.
func State(terraform evidence.Terraform, args ...string) string {
	return Command(append([]string{terraform.Program}, args...)...)
}

// ApplyDifference is the remedy for a difference that Terraform's plan shows.
func ApplyDifference(terraform evidence.Terraform) string {
	return "Terraform sees this difference, so an apply fixes it:\n" + Apply(terraform)
}

// Reapply returns the command that writes a unit's newest version again.
func Reapply(terraform evidence.Terraform, unit *evidence.Unit) string {
	switch {
	case unit.HelmRevision != nil:
		return rollBackToNewest(unit)
	case unit.Addon != nil:
		return UpdateAddon(unit.Addon.Terraform)
	}
	return Apply(terraform)
}

// UpdateAddon returns the command that makes EKS write an add-on's objects again.
func UpdateAddon(spec evidence.AddonSpec) string {
	words := []string{"aws", "eks", "update-addon", "--cluster-name", spec.Cluster, "--addon-name", spec.Name, "--resolve-conflicts", "OVERWRITE"}
	// An update keeps the version and the configuration if it does not name them, but it does not keep the role.
	if spec.Role != "" {
		words = append(words, "--service-account-role-arn", spec.Role)
	}
	if spec.Region != "" {
		words = append(words, "--region", spec.Region)
	}
	return Command(words...)
}
