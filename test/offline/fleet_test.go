package offline

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/openapi/openapitest"

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

// fleetSize says how much a fleet has of each thing that grows. Releases, resources and modules are for each root.
type fleetSize struct {
	roots, releases int
	// resources counts typed ConfigMaps. There are as many resources again that do not write to the cluster.
	resources int
	// modules counts local modules, each with a directory of its own and one ConfigMap.
	modules int
	// Each release has a map of keys, which the chart puts in a ConfigMap, a map of variables, which it makes a container's
	// list of environment variables, and a list of items, which it does not read.
	keys, variables, items int
	// commits counts those since the last proven one, files those outside the roots, and pulls the open pull requests.
	commits, files, pulls int
}

// fleet is a world of any size, made of copies of one recorded release. Every value in it ends in a generation, such as "old" or
// "new", so git, state and the cluster can each be given a generation of their own.
type fleet struct {
	*lab.World
	fleetSize
	recording lab.Recording
	stateHost string
}

func newFleet(t lab.T, size fleetSize) *fleet {
	f := &fleet{World: lab.NewWorld(t), fleetSize: size}
	f.recording = f.Restore("incident-preview")
	delete(f.Env, "ROLLCALL_WORKSPACE")
	addCoreSchema(t, f.Tape)
	f.stateHost = f.Serve("state", http.NotFoundHandler())
	f.GitHub.Hourly = 1_000_000
	return f
}

// addCoreSchema gives a recording the schema of the core API group, from the copy that client-go has for tests.
func addCoreSchema(t lab.T, tape *standin.Tape) {
	groups, err := openapitest.NewEmbeddedFileClient().Paths()
	lab.Must(t, err)
	schema, err := groups["api/v1"].Schema("application/json")
	lab.Must(t, err)
	tape.Replies["/openapi/v3/api/v1"] = standin.Reply{Code: http.StatusOK, Type: "application/json", Body: schema}
}

func rootName(root int) string { return fmt.Sprint("root", root) }

func (f *fleet) toJSON(value any) string {
	text, err := json.Marshal(value)
	lab.Must(f, err)
	return string(text)
}

func (f *fleet) fromJSON(text []byte) (value object) {
	lab.Must(f, json.Unmarshal(text, &value))
	return value
}

// numbered returns a map of values of one generation.
func numbered(count int, generation string) map[string]string {
	values := map[string]string{}
	for i := range count {
		values[fmt.Sprintf("KEY%06d", i)] = fmt.Sprintf("value-%d-%s", i, generation)
	}
	return values
}

// namedItems turns a map into a list of names and values.
func namedItems(values map[string]string) (items []object) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		items = append(items, object{"name": name, "value": values[name]})
	}
	return items
}

// values returns the Helm values of every release.
func (f *fleet) values(generation string) object {
	return object{
		"tolerations": []object{{"key": "CriticalAddonsOnly", "operator": "Exists"}},
		"config":      numbered(f.keys, generation), "env": numbered(f.variables, generation), "hosts": namedItems(numbered(f.items, generation)),
	}
}

func releaseBlock(namespace, name string) string {
	return fmt.Sprintf(`resource "helm_release" %[2]q {
  name      = %[2]q
  namespace = %[1]q
  chart     = "../charts/app"
  values    = [file("values.yaml")]
}
`, namespace, name)
}

func configMapBlock(namespace, name, value string) string {
	return fmt.Sprintf(`resource "kubernetes_config_map_v1" %[2]q {
  metadata {
    name      = %[2]q
    namespace = %[1]q
  }
  data = { setting = %[3]q }
}
`, namespace, name, value)
}

// configuration returns the files of every root. Each root deploys to a namespace of its own name.
func (f *fleet) configuration(generation string) lab.Files {
	files := lab.Files{}
	for root := range f.roots {
		dir := rootName(root)
		var code strings.Builder
		fmt.Fprintf(&code, "terraform {\n  backend \"http\" { address = \"%s/%s\" }\n}\n", f.stateHost, dir)
		for i := range f.releases {
			code.WriteString(releaseBlock(dir, fmt.Sprint("app", i)))
		}
		for i := range f.resources {
			code.WriteString(configMapBlock(dir, fmt.Sprint("map", i), generation))
			fmt.Fprintf(&code, "resource \"aws_sqs_queue\" \"queue%d\" {\n  name = %q\n}\n", i, generation)
		}
		for i := range f.modules {
			fmt.Fprintf(&code, "module \"part%d\" {\n  source = \"../modules/%s-%[1]d\"\n}\n", i, dir)
			files[fmt.Sprintf("modules/%s-%d/main.tf", dir, i)] = configMapBlock(dir, fmt.Sprint("part", i), generation)
		}
		values, err := json.MarshalIndent(f.values(generation), "", "  ")
		lab.Must(f, err)
		files[dir+"/main.tf"], files[dir+"/values.yaml"] = code.String(), string(values)
	}
	return files
}

// otherFiles returns the files that no root uses.
func (f *fleet) otherFiles(generation string) lab.Files {
	files := lab.Files{}
	for i := range f.files {
		files[fmt.Sprintf("src/%d/%d.go", i/20, i)] = fmt.Sprintf("// %d %s\n", i, generation)
	}
	return files
}

// mergeFirst merges the chart, the list of targets and the first generation, and has it applied and verified.
func (f *fleet) mergeFirst(generation string) {
	files := lab.Chart(f, "app", "charts/app")
	maps.Copy(files, f.configuration(generation))
	maps.Copy(files, f.otherFiles(generation))
	files[".rollcall.yaml"] = "targets:\n"
	for root := range f.roots {
		files[".rollcall.yaml"] += fmt.Sprintf("  - {name: %[1]s, dir: %[1]s}\n", rootName(root))
	}
	f.land(files)
	f.deploy(generation, generation)
	f.Verify("--github").Is(0)
}

// commit makes a commit that is dated before the recorded release was installed.
func (f *fleet) commit(files lab.Files) string {
	metadata := nested.Map(f.recorded("secrets")[0], "metadata")
	installed, err := time.Parse(time.RFC3339, nested.String(metadata, "creationTimestamp"))
	lab.Must(f, err)
	return f.CommitAt(installed.Add(-time.Minute), "Change the fleet", files)
}

// land puts a commit on main.
func (f *fleet) land(files lab.Files) string {
	commit := f.commit(files)
	f.Push("HEAD:refs/heads/main")
	return commit
}

// deploy gives state and Helm's records the generation that was applied, and the releases' ConfigMaps the one that is live.
func (f *fleet) deploy(applied, live string) {
	cluster, states := &standin.Objects{Tape: f.recording.Tape}, map[string]string{}
	objects := f.releaseObjects(applied, live)
	recorded := nested.List(f.fromJSON(f.recording.State), "resources")[0]
	attributes := nested.Map(nested.List(recorded, "instances")[0], "attributes")
	attributes["values"] = []string{f.toJSON(f.values(applied))}
	nested.Map(attributes, "metadata")["values"] = f.toJSON(f.values(applied))
	inState, record := f.toJSON(recorded), f.helmRecord(applied)

	for root := range f.roots {
		namespace := rootName(root)
		lab.Must(f, cluster.Add("namespaces", f.toJSON(object{"metadata": object{"name": namespace}})))
		var resources []json.RawMessage
		for i := range f.releases {
			name := fmt.Sprint("app", i)
			rename := strings.NewReplacer("metrics", name, "platform", namespace, `"uid":"`, `"uid":"`+namespace+name).Replace
			for resource, texts := range objects {
				for _, text := range texts {
					if resource == "secrets" {
						text = strings.Replace(rename(text), "RECORD", f.packRecord(rename(record)), 1)
					} else {
						text = rename(text)
					}
					lab.Must(f, cluster.Add(resource, text))
				}
			}
			resources = append(resources, json.RawMessage(rename(inState)))
		}
		addConfigMap := func(module, name string) {
			metadata, data := object{"name": name, "namespace": namespace, "uid": namespace + name}, object{"setting": applied}
			lab.Must(f, cluster.Add("configmaps", f.toJSON(object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})))
			attributes := object{"id": namespace + "/" + name, "metadata": []object{metadata}, "data": data}
			resources = append(resources, f.resourceInState(module, "kubernetes_config_map_v1", name, attributes))
		}
		for i := range f.resources {
			addConfigMap("", fmt.Sprint("map", i))
			resources = append(resources, f.resourceInState("", "aws_sqs_queue", fmt.Sprint("queue", i), object{"name": applied}))
		}
		for i := range f.modules {
			addConfigMap(fmt.Sprint("module.part", i), fmt.Sprint("part", i))
		}
		states["/"+namespace] = f.toJSON(object{"version": 4, "serial": 1, "lineage": namespace, "resources": resources})
	}
	f.Proxies["kube"].Serve(cluster)
	f.Proxies["state"].Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write([]byte(states[r.URL.Path])) }))
}

func (f *fleet) resourceInState(module, resourceType, name string, attributes object) json.RawMessage {
	provider, _, _ := strings.Cut(resourceType, "_")
	return json.RawMessage(f.toJSON(object{
		"module": module, "mode": "managed", "type": resourceType, "name": name,
		"provider": `provider["registry.terraform.io/hashicorp/` + provider + `"]`, "instances": []object{{"attributes": attributes}},
	}))
}

// recorded returns the objects of one resource that the recording has whole.
func (f *fleet) recorded(resource string) (found []object) {
	for request, reply := range f.recording.Replies {
		switch {
		case strings.Contains(request, "/platform/"+resource+"/"):
			return []object{f.fromJSON(reply.Body)}
		case strings.Contains(request, "/platform/"+resource+"?") && !strings.HasSuffix(request, "(metadata)"):
			for _, item := range nested.List(f.fromJSON(reply.Body), "items") {
				found = append(found, nested.Map(item))
			}
		}
	}
	return found
}

// releaseObjects returns the recorded release's objects as JSON, by resource, with the fleet's values in them. Helm's Secret has
// the word RECORD in place of its record.
func (f *fleet) releaseObjects(applied, live string) map[string][]string {
	objects := map[string][]string{}
	withVariables := `"env":` + f.toJSON(namedItems(numbered(f.variables, applied))) + `,"envFrom":`
	for _, resource := range []string{"configmaps", "services", "deployments", "replicasets", "pods", "secrets"} {
		for _, each := range f.recorded(resource) {
			switch resource {
			case "configmaps":
				each["data"] = numbered(f.keys, live)
				if live != applied {
					editByHand(each)
				}
			case "secrets":
				each["data"] = object{"release": "RECORD"}
			}
			objects[resource] = append(objects[resource], strings.Replace(f.toJSON(each), `"envFrom":`, withVariables, 1))
		}
	}
	return objects
}

// editByHand makes kubectl the owner of all of a ConfigMap's data.
func editByHand(configMap object) {
	fields := object{}
	for key := range configMap["data"].(map[string]string) {
		fields["f:"+key] = object{}
	}
	metadata := nested.Map(configMap, "metadata")
	metadata["managedFields"] = append(nested.List(metadata, "managedFields"), object{
		"manager": "kubectl-edit", "operation": "Update", "apiVersion": "v1", "time": time.Now(),
		"fieldsType": "FieldsV1", "fieldsV1": object{"f:data": fields},
	})
}

// helmRecord returns Helm's record of the recorded release as JSON, with the fleet's values in it.
func (f *fleet) helmRecord(generation string) string {
	packed := base64.NewDecoder(base64.StdEncoding, strings.NewReader(nested.String(f.recorded("secrets")[0], "data", "release")))
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, packed))
	lab.Must(f, err)
	var record object
	lab.Must(f, json.NewDecoder(unpacked).Decode(&record))
	var variables strings.Builder
	for _, item := range namedItems(numbered(f.variables, generation)) {
		fmt.Fprintf(&variables, "            - name: %s\n              value: %q\n", item["name"], item["value"])
	}
	record["config"] = f.values(generation)
	record["manifest"] = strings.NewReplacer("data: {}", "data: "+f.toJSON(numbered(f.keys, generation)), "env:\n", "env:\n"+variables.String()).
		Replace(nested.String(record, "manifest"))
	return f.toJSON(record)
}

// packRecord encodes a record as the API server sends it.
func (f *fleet) packRecord(record string) string {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	_, _ = compressed.Write([]byte(record)) // Close reports an error
	lab.Must(f, compressed.Close())
	return base64.StdEncoding.EncodeToString([]byte(base64.StdEncoding.EncodeToString(packed.Bytes())))
}
