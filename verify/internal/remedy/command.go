// Package remedy writes the commands, YAML and advice that findings give as their fix. rollcall only prints the commands,
// and never runs them. Start with Command, which quotes a command so that it is safe to paste into a shell.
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

// IsToPaste reports whether a line of a remedy is a command or YAML, as opposed to a sentence.
func IsToPaste(line string) bool { return strings.HasPrefix(line, indent) }

// Wait is the remedy for whatever is still in progress.
const Wait = "Wait, or raise --timeout."

// RunAgain is the remedy for a read that did not finish.
const RunAgain = "Run rollcall again."

// Command returns a remedy line that holds a quoted shell command. It replaces newlines, so that no word can start a
// second line.
func Command(words ...string) string {
	safe := make([]string, len(words))
	for i, word := range words {
		safe[i] = strings.ReplaceAll(word, "\n", " ")
	}
	return indent + shell.Join(safe...)
}

// Kubectl returns a kubectl command for the same kubeconfig and context that rollcall used. The namespace may be empty.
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

// Apply returns the command that starts a Terraform apply and replaces the given resources. A VCS-driven workspace of HCP
// Terraform refuses `terraform apply`, so for such a workspace the command calls the API with curl.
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
			// The value may be a secret, so it is not printed. With :? the shell refuses the command until the user sets
			// the variable.
			line += " -var " + shell.Quote(prose.Sanitize(name)) + `="${TF_VAR_` + notInShellNames.ReplaceAllString(name, "_") + `:?}"`
		}
		return line
	}
	// Encoding strings cannot fail.
	addresses, _ := json.Marshal(append([]string{}, replace...))
	id, _ := json.Marshal(terraform.ID)
	body := fmt.Sprintf(`{"data":{"type":"runs","attributes":{"replace-addrs":%s},`+
		`"relationships":{"workspace":{"data":{"type":"workspaces","id":%s}}}}}`, addresses, id)
	url := prose.Sanitize(terraform.Address) + "/api/v2/runs"
	return indent + `curl -fsS -H "Authorization: Bearer $TFE_TOKEN" ` +
		shell.Join("-H", "Content-Type: application/vnd.api+json", "-d", body, url)
}

// State returns a command that only edits state, such as `terraform state rm`. It uses the same program that applies the
// root.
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
	words := []string{
		"aws", "eks", "update-addon", "--cluster-name", spec.Cluster, "--addon-name", spec.Name, "--resolve-conflicts", "OVERWRITE",
	}
	// EKS keeps the version and the configuration if an update leaves them out, but it drops the IAM role.
	if spec.Role != "" {
		words = append(words, "--service-account-role-arn", spec.Role)
	}
	if spec.Region != "" {
		words = append(words, "--region", spec.Region)
	}
	return Command(words...)
}
