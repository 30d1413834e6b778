package offline

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

// planted is in every secret here. It is one plain word, which no rule by name or by shape would hide.
const planted = "canaryword"

// placesInARelease are the arguments of a helm_release, with SECRET in each. Its name and its namespace are always shown.
var placesInARelease = []string{
	`chart = SECRET`, `chart = "http://127.0.0.1:1/app-1.0.0.tgz?key=${SECRET}"`, `chart = "../charts/${SECRET}"`,
	"chart = \"app\"\nrepository = SECRET", "chart = \"app\"\nrepository = \"http://127.0.0.1:1/${SECRET}/charts\"",
	"chart = \"app\"\nrepository = \"ftp://${SECRET}.test\"", "chart = \"app\"\nrepository = \"oci://127.0.0.1:1/${SECRET}\"",
	"chart = \"app\"\nrepository = \"http://127.0.0.1:1/charts\"\nversion = SECRET",
	"chart = \"app\"\nrepository = \"http://127.0.0.1:1/charts\"\nrepository_username = SECRET\nrepository_password = SECRET",
	`version = SECRET`, `description = SECRET`, `keyring = SECRET`, `repository_ca_file = SECRET`, `timeout = SECRET`,
	`reset_values = SECRET`, `reuse_values = SECRET`, `create_namespace = SECRET`, `recreate_pods = SECRET`,
	`values = SECRET`, `values = [SECRET]`, `values = ["image: ${SECRET}"]`, `values = ["{${SECRET}: [ }"]`, `values = ["${SECRET}: 1"]`,
	`values = [yamlencode({ env = { A = SECRET } })]`, `values = [yamlencode({ env = { (SECRET) = "a" } })]`, `values = [yamlencode({ replicas = SECRET })]`,
	`values = [file(SECRET)]`, `values = [file("${SECRET}.yaml")]`, `values = [templatefile(SECRET, {})]`, `values = [yamlencode(jsondecode(SECRET))]`,
	`values = [yamlencode({ a = "b" }[SECRET])]`, `values = [yamlencode({ a = tonumber(SECRET) })]`, `values = [regex(SECRET, "a")]`,
	`set = [{ name = "env.A", value = SECRET }]`, `set = [{ name = "env.${SECRET}", value = "a" }]`, `set = [{ name = "a[${SECRET}]", value = "a" }]`,
	`set = [{ name = "env.A", value = "a", type = SECRET }]`, `set = [{ name = "env.A", value = "a,${SECRET}" }]`,
	`set_list = [{ name = "args", value = [SECRET] }]`, `set_sensitive = [{ name = "env.A", value = SECRET }]`,
	"set_wo = [{ name = \"env.A\", value = SECRET }]\nset_wo_revision = 1", `set_wo_revision = SECRET`,
	"set {\nname = \"env.A\"\nvalue = SECRET\n}", "dynamic \"set\" {\nfor_each = [SECRET]\ncontent {\nname = \"env.A\"\nvalue = set.value\n}\n}",
	`postrender = { binary_path = SECRET, args = [SECRET] }`, "postrender {\nbinary_path = SECRET\n}",
	`count = SECRET`, `for_each = toset([SECRET])`,
}

// otherPlaces are whole blocks. NAME is unique to each.
var otherPlaces = []string{
	"resource \"kubectl_manifest\" \"NAME\" {\nyaml_body = SECRET\n}",
	"resource \"kubectl_manifest\" \"NAME\" {\nyaml_body = \"{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, data: {a: ${SECRET}, ${SECRET}: b}}\"\n}",
	"resource \"kubectl_manifest\" \"NAME\" {\nyaml_body = \"{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}}\"\nsensitive_fields = [SECRET]\nfield_manager = SECRET\n}",
	"resource \"kubernetes_manifest\" \"NAME\" {\nmanifest = { apiVersion = \"v1\", kind = \"ConfigMap\", metadata = { name = \"NAME\", namespace = \"platform\", labels = { a = SECRET } }, data = { (SECRET) = SECRET } }\n}",
	"resource \"kubernetes_manifest\" \"NAME\" {\nmanifest = yamldecode(SECRET)\n}",
	"resource \"kubernetes_config_map_v1\" \"NAME\" {\nmetadata {\nname = \"NAME\"\nannotations = { a = SECRET }\n}\ndata = { a = SECRET }\nimmutable = SECRET\n}",
	"resource \"kubernetes_deployment_v1\" \"NAME\" {\nmetadata { name = \"NAME\" }\nspec {\nreplicas = SECRET\n}\n}",
	"resource \"kubernetes_labels\" \"NAME\" {\napi_version = \"apps/v1\"\nkind = \"Deployment\"\nmetadata {\nname = \"metrics\"\nnamespace = \"platform\"\n}\nlabels = { a = SECRET }\nfield_manager = SECRET\n}",
	"resource \"aws_eks_addon\" \"NAME\" {\ncluster_name = \"eks\"\naddon_name = \"coredns\"\naddon_version = SECRET\nconfiguration_values = SECRET\n}",
	"resource \"aws_eks_node_group\" \"NAME\" {\ncluster_name = \"eks\"\nversion = SECRET\nlabels = { a = SECRET }\n}",
	"data \"kubectl_path_documents\" \"NAME\" { pattern = SECRET }\nresource \"kubectl_manifest\" \"NAME\" {\nfor_each = data.kubectl_path_documents.NAME.manifests\nyaml_body = each.value\n}",
	"module \"NAME\" { source = SECRET }", "module \"NAME\" { source = \"./${SECRET}\" }", "module \"NAME\" { source = \"git::http://127.0.0.1:1/${SECRET}.git?ref=${SECRET}\" }",
	"module \"NAME\" { source = \"https://${SECRET}.example.test/module.zip\" }", "module \"NAME\" {\nsource = \"acme/release/helm\"\nversion = SECRET\n}",
	"provider \"helm\" {\nalias = \"NAME\"\nkubernetes = { host = SECRET, config_context = SECRET }\n}\nresource \"helm_release\" \"NAME\" {\nprovider = helm.NAME\nname = \"NAME\"\nchart = \"../charts/app\"\n}",
	"import {\nto = helm_release.NAME\nid = SECRET\n}\nresource \"helm_release\" \"NAME\" {\nname = \"NAME\"\nchart = \"../charts/app\"\n}",
}

// input is the expression for a secret, the files to commit for it, and more arguments.
type input struct {
	secret string
	files  lab.Files
	args   []string
}

// inputs are the ways for a secret to reach the root.
var inputs = map[string]func(*lab.World) input{
	"TF_VAR_": func(w *lab.World) input {
		w.Env["TF_VAR_secret"] = planted
		return input{"var.secret", declaring("string"), nil}
	},
	"--var": func(*lab.World) input {
		return input{"var.secret.a", declaring("map(string)"), []string{"--var", `secret={a="` + planted + `"}`}}
	},
	"a var file outside git": func(w *lab.World) input {
		return input{"var.secret[0]", declaring("list(string)"), []string{"--var-file", w.File("secret.tfvars", `secret = ["`+planted+`"]`)}}
	},
	"a var file that does not parse": func(w *lab.World) input {
		return input{"var.secret", declaring("string"), []string{"--var-file", w.File("secret.tfvars", `secret = "%{`+planted+`}" `+planted)}}
	},
	"a var file in git": func(*lab.World) input {
		files := declaring("string")
		files["infra/secret.auto.tfvars.json"] = `{"secret": "` + planted + `"}`
		return input{"var.secret", files, nil}
	},
	"TF_CLI_ARGS": func(w *lab.World) input {
		w.Env["TF_CLI_ARGS_plan"] = "-var secret=" + planted
		return input{"lower(var.secret)", declaring("string"), nil}
	},
	"sensitive()": func(*lab.World) input {
		return input{`sensitive(trimspace(file("secret.txt")))`, lab.Files{"infra/secret.txt": planted}, nil}
	},
	"a value that has lost its quotes": func(w *lab.World) input {
		w.Env["TF_VAR_secret"] = "{a=" + planted + ", b=" + planted + "(1), c=" + planted + ".d}"
		return input{"var.secret.a", declaring("map(string)"), nil}
	},
}

func declaring(kind string) lab.Files {
	return lab.Files{"infra/secret.tf": "variable \"secret\" {\n type = " + kind + "\n sensitive = true\n}\n"}
}

func releaseWith(label, name, arguments string) string {
	if !strings.HasPrefix(arguments, "chart =") {
		arguments += "\nchart = \"../charts/app\""
	}
	return fmt.Sprintf("resource \"helm_release\" %q {\nname = %q\nnamespace = \"platform\"\n%s\n}\n", label, name, arguments)
}

// allThatIsWritten runs a command that posts, and returns its log, its reports and all that GitHub then holds.
func allThatIsWritten(w *lab.World, command func(...string) lab.Result, args ...string) string {
	junit := w.File("junit.xml", "\n")
	result := command(append(args, "--dir", "infra", "--verbose", "--github", "--output", "junit="+junit)...)
	posted, err := json.MarshalIndent([]any{result.Report, w.GitHub.Comments, w.GitHub.Statuses}, "", " ")
	lab.Must(w, err)
	return result.String() + w.Exec("cat", junit) + string(posted)
}

func requireSecrecy(t *testing.T, written, where string) {
	t.Helper()
	for line := range strings.Lines(written) {
		if strings.Contains(strings.ToLower(line), planted) {
			t.Errorf("%s, the secret is in: %.300s", where, strings.TrimSpace(line))
		}
	}
}

// Each input puts its secret in every place of a new resource at once. The release that is deployed has it in a few
// places in turn, which the seed deals out so that all are covered.
func TestNoInputShowsItsSecretInAnyPlace(t *testing.T) {
	dealt := slices.Clone(placesInARelease)
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(dealt), func(i, j int) { dealt[i], dealt[j] = dealt[j], dealt[i] })
	var everywhere strings.Builder
	for i, place := range placesInARelease {
		everywhere.WriteString(releaseWith(fmt.Sprint("new", i), fmt.Sprint("new", i), place))
	}
	for i, place := range otherPlaces {
		everywhere.WriteString(strings.ReplaceAll(place, "NAME", fmt.Sprint("other", i)) + "\n")
	}
	const readable = 6
	for i, name := range slices.Sorted(maps.Keys(inputs)) {
		t.Run(name, func(t *testing.T) {
			w := beforeTheIncident(t)
			w.GitHub.Hourly, w.Env["ROLLCALL_STATE"] = 10_000, w.File("state", string(w.Restore("incident-preview").State))
			delete(w.Env, "ROLLCALL_WORKSPACE")
			given := inputs[name](w)
			secret, args := given.secret, given.args
			w.Merge("the input", given.files)
			try := func(file, text, names string) {
				files := lab.Files{file: strings.ReplaceAll(text, "SECRET", secret)}
				previewed := allThatIsWritten(w, w.Preview, append(args, "--pr", strconv.Itoa(w.Propose(files).Number))...)
				requireSecrecy(t, previewed, "in the preview of "+names)
				w.Withdraw()
				w.Merge("the change", files)
				verified := allThatIsWritten(w, w.Verify, args...)
				requireSecrecy(t, verified, "in the verification of "+names)
				if !strings.Contains(verified, names) && !strings.Contains(name, "does not parse") {
					t.Errorf("the report must name %s:\n%s", names, verified)
				}
				w.GitHub.ForgetWrites()
			}
			for at := i; at < len(dealt) && i < readable; at += readable {
				try("infra/main.tf", releaseWith("metrics", "metrics", dealt[at]), "metrics")
			}
			try("infra/everywhere.tf", everywhere.String(), "other1")
		})
	}
}

// State alone says which of these are sensitive, since the commit has none of them.
func TestNoAttributeThatStateMarksIsShown(t *testing.T) {
	item := []any{object{"name": "env.A", "value": planted, "type": nil}}
	for attribute, value := range map[string]any{
		"chart": "../" + planted, "repository": "http://127.0.0.1:1/" + planted, "version": planted, "description": planted,
		"repository_username": planted, "keyring": planted, "values": []any{"env: {A: " + planted + "}"}, "set": item, "set_sensitive": item,
		"set_list": []any{object{"name": "args", "value": []any{planted}}}, "postrender": object{"binary_path": planted, "args": []any{planted}},
	} {
		t.Run(attribute, func(t *testing.T) {
			w := beforeTheIncident(t)
			var state struct {
				Version   int      `json:"version"`
				Resources []object `json:"resources"`
			}
			lab.Must(t, json.Unmarshal(w.Restore("incident-preview").State, &state))
			instance := state.Resources[0]["instances"].([]any)[0].(object)
			instance["attributes"].(object)[attribute] = value
			instance["sensitive_attributes"] = [][]object{{{"type": "get_attr", "value": attribute}}}
			marked, err := json.Marshal(state)
			lab.Must(t, err)
			w.Env["ROLLCALL_STATE"] = w.File("state", string(marked))
			delete(w.Env, "ROLLCALL_WORKSPACE")
			written := allThatIsWritten(w, w.Verify)
			pull := w.Propose(lab.Files{"infra/main.tf": releaseWith("metrics", "metrics", `values = ["replicas: 5"]`)})
			written += allThatIsWritten(w, w.Preview, "--pr", strconv.Itoa(pull.Number))
			if requireSecrecy(t, written, "with "+attribute); !strings.Contains(written, "platform/metrics") {
				t.Errorf("the report must name the release:\n%s", written)
			}
		})
	}
}
