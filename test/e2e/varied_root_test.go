//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// variedRoot is a root with many ways of reaching the cluster. Each <NAME> in it is a number that an edit raises.
var variedRoot = lab.Files{
	"README.md":              "Edit <readme>.\n",
	"infra/values.yaml":      "podLabels: {file: v<file>}\n",
	"infra/terraform.tfvars": "automatic = \"v<autoFile>\"\n",
	"infra/envs/prod.tfvars": "named = \"v<namedFile>\"\n",
	"infra/variables.tf": `# Edit <comment>.
variable "env" {}
variable "token" { sensitive = true }
variable "automatic" {}
variable "named" { default = "none" }
variable "defaulted" { default = "v<default>" }
variable "extra" { default = false }
`,
	"infra/main.tf": `resource "helm_release" "app" {
  name      = "app"
  namespace = "$NS"
  chart     = "../charts/app"
  wait      = false
  timeout   = 30<timeout>
  values = [file("values.yaml"), yamlencode({ env = {
    LITERAL   = "v<literal>"
    AUTOMATIC = var.automatic
    NAMED     = var.named
    DEFAULTED = var.defaulted
    SUFFIXED  = "${var.env}-r<suffix>"
    HASHED    = sha1("${var.env}<hashed>")
    KEY<key>  = "added"
  } })]
  set_sensitive = [{ name = "env.PASSWORD", value = random_password.key.result }]
}

resource "random_password" "key" {
  length  = 20
  special = false
  keepers = { rotation = <keepers> }
}

resource "kubernetes_config_map_v1" "counted" {
  count = var.env == "prod" ? 1 : 0
  metadata {
    name      = "counted"
    namespace = "$NS"
  }
  data = { literal = "v<counted>" }
}

resource "kubernetes_config_map_v1" "switched" {
  count = var.extra ? 1 : 0
  metadata {
    name      = "switched"
    namespace = "$NS"
  }
  data = { literal = "v<switched>" }
}

resource "kubernetes_config_map_v1" "keyed" {
  for_each = toset(["k<instance>"])
  metadata {
    name      = each.key
    namespace = "$NS"
  }
}

resource "kubernetes_secret_v1" "login" {
  metadata {
    name      = "login"
    namespace = "$NS"
  }
  data_wo          = { token = var.token }
  data_wo_revision = <revision>
}

module "settings" {
  source    = "git::https://` + lab.GitHost + `/settings.git?ref=v1.0.0"
  namespace = "$NS"
  text      = "v<moduleInput>"
}

resource "terraform_data" "unrelated" { input = <unrelated> }
`,
}

const settingsModule = `variable "namespace" {}
variable "text" {}
resource "kubernetes_config_map_v1" "this" {
  metadata {
    name      = "settings"
    namespace = var.namespace
  }
  data = { text = var.text }
}
`

// allInputs is what the varied root is applied with. Terraform and rollcall spell these flags alike.
var allInputs = []string{"--var-file", "envs/prod.tfvars", "--var", "env=prod", "--var", "token=canary-token", "--var", "extra=true"}

var editable = regexp.MustCompile(`<(\w+)>`)

// editedRoot is the varied root in a scenario, with the edits that have been merged.
type editedRoot struct {
	*lab.Scenario
	random  *rand.Rand
	numbers map[string]int
	// edits holds those that have not been made yet, in a random order.
	edits []string
}

// seeded returns random numbers that depend on a seed, and on SEED.
func seeded(seed uint64) *rand.Rand {
	offset, _ := strconv.ParseUint(os.Getenv("SEED"), 10, 64)
	return rand.New(rand.NewPCG(seed, offset))
}

func deployVariedRoot(t *testing.T, seed uint64) *editedRoot {
	r := &editedRoot{Scenario: withoutRuns(t), random: seeded(seed), numbers: map[string]int{}}
	r.PublishToGit("settings", "v1.0.0", lab.Files{"main.tf": settingsModule})
	for _, text := range variedRoot {
		for _, match := range editable.FindAllStringSubmatch(text, -1) {
			r.numbers[match[1]] = 1
		}
	}
	r.Land(r.files())
	r.apply()
	return r
}

func (r *editedRoot) files() lab.Files {
	files := lab.Files{}
	for name, text := range variedRoot {
		files[name] = editable.ReplaceAllStringFunc(text, func(mark string) string { return fmt.Sprint(r.numbers[mark[1:len(mark)-1]]) })
	}
	return files
}

// edit merges one more edit, and returns its name. Each kind comes once before any comes again.
func (r *editedRoot) edit() string {
	if len(r.edits) == 0 {
		r.edits = slices.Sorted(maps.Keys(r.numbers))
		r.random.Shuffle(len(r.edits), func(i, j int) { r.edits[i], r.edits[j] = r.edits[j], r.edits[i] })
	}
	name := r.edits[0]
	r.edits = r.edits[1:]
	r.merge(name)
	return name
}

func (r *editedRoot) merge(name string) {
	r.numbers[name]++
	r.Land(r.files())
}

func (r *editedRoot) apply() {
	r.Helper()
	lab.Must(r, r.Apply(allInputs...))
	r.Settle()
}
