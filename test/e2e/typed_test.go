//go:build e2e

package e2e

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

// typedResource is a resource in state, and the object that it manages.
type typedResource struct {
	address, apiVersion, kind, namespace, name string
}

func (r typedResource) client(s *lab.Scenario) dynamic.ResourceInterface {
	client, err := s.Cluster.Objects(r.apiVersion, r.kind, r.namespace)
	lab.Must(s, err)
	return client
}

// typedResources lists the resources by what the provider itself recorded.
func typedResources(s *lab.Scenario) []typedResource {
	var state struct {
		Resources []struct {
			Type, Name string
			Instances  []struct {
				Attributes struct {
					Metadata []struct{ Name, Namespace string }
				}
			}
		}
	}
	lab.Must(s, json.Unmarshal(s.State(), &state))
	// A resource type is named after its kind.
	kinds := map[string]typedResource{}
	for line := range strings.Lines(s.Kubectl("api-resources", "--no-headers")) {
		columns := strings.Fields(line)
		apiVersion, kind := columns[len(columns)-3], columns[len(columns)-1]
		kinds[strings.ToLower(kind)] = typedResource{apiVersion: apiVersion, kind: kind}
	}
	kindOf := strings.NewReplacer("kubernetes_", "", "default_", "", "_v1", "", "_v2", "", "_", "")
	var resources []typedResource
	for _, resource := range state.Resources {
		metadata := resource.Instances[0].Attributes.Metadata[0]
		r := kinds[kindOf.Replace(resource.Type)]
		r.address, r.namespace, r.name = resource.Type+"."+resource.Name, metadata.Namespace, metadata.Name
		if r.kind == "HorizontalPodAutoscaler" && !strings.HasSuffix(resource.Type, "_v2") {
			r.apiVersion = "autoscaling/v1"
		}
		resources = append(resources, r)
	}
	return resources
}

// handEdits is what has been done to the object of each resource, by address.
type handEdits map[string][]leaf

// editByHand changes every field of one keyDepth that the API server lets a person change.
func editByHand(s *lab.Scenario, fields map[typedResource][]leaf, keyDepth int) handEdits {
	edits := handEdits{}
	for resource, leaves := range fields {
		leaves = slices.DeleteFunc(slices.Clone(leaves), func(l leaf) bool {
			// node_port = 0 asks for any port.
			return l.keyDepth != keyDepth || resource.name == "zeros" && l.path.Last().Name == "nodePort"
		})
		made, err := editor{client: resource.client(s), name: resource.name}.editAll(leaves)
		if err != nil {
			s.Fatalf("edit %s: %v", resource.address, err)
		}
		edits[resource.address] = made
	}
	return edits
}

// requireFound requires that a run raises an alarm for each edit.
func (edits handEdits) requireFound(t *testing.T, when string, r lab.Result) {
	t.Helper()
	r.Omits("canary-", editedSecret)
	changes := map[string][]verify.Change{}
	for _, f := range r.Report.Findings {
		if f.Check == "live" && f.Verdict.Worse(verify.Pass) {
			changes[f.Subject] = append(changes[f.Subject], f.Changes...)
		}
	}
	total := 0
	for _, address := range slices.Sorted(maps.Keys(edits)) {
		total += len(edits[address])
		for _, missed := range unreported(edits[address], changes[address]) {
			t.Errorf("%s: missed %s: %s", when, address, missed)
		}
	}
	t.Logf("%s: %d edits", when, total)
	if total == 0 || r.Exit != 1 {
		t.Errorf("%s: exit %d after %d edits", when, r.Exit, total)
	}
}

// clusterDefaults makes admission fill in fields, which the provider then reads back into state.
const clusterDefaults = `
{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: csi.example.test,
 metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.test/ingress},
 metadata: {name: standard, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: standard}, value: 1, globalDefault: true}
`

// requireInSync requires that a run compared the object of each resource.
func requireInSync(r lab.Result, resources []typedResource) {
	r.Helper()
	for _, resource := range resources {
		isInSync := func(f verify.Finding) bool { return f.Subject == resource.address && f.Code == "in-sync" }
		if !slices.ContainsFunc(r.Report.Findings, isInSync) {
			r.Fatalf("%s was not compared:\n%s", resource.address, r)
		}
	}
}

// Provider 3 runs the types with a version in their names, and provider 2 their older names.
func TestEveryTypedResource(t *testing.T) {
	t.Parallel()
	for name, provider := range map[string]lab.Program{"provider3": lab.KubernetesProvider, "provider2": lab.KubernetesProvider2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := alone(t, name)
			s.Provider = provider
			refresh := func() { lab.Must(t, s.Apply("-refresh-only", "-parallelism=30")) }
			withoutConfiguration := func() lab.Result { return s.Verify("--state", s.StateFile()) }

			s.Objects(clusterDefaults)
			s.Land(lab.TypedRoot(t, provider == lab.KubernetesProvider2))
			lab.Must(t, s.Apply("-parallelism=30"))
			s.Settle()
			lab.Must(t, s.Cluster.GiveAddresses(s.Namespace))
			resources := typedResources(s)
			requireInSync(s.Chain().Is(0), resources)
			refresh()
			requireInSync(s.Chain().Is(0), resources)
			requireInSync(withoutConfiguration().Is(2, "change-not-proven"), resources)
			saved := filepath.Join(s.Home, "saved.plan")
			s.Terraform("plan", "-refresh=false", "-out="+saved)
			requireInSync(s.Chain("--plan", s.File("plan.json", s.Terraform("show", "-json", saved))).Is(0), resources)

			fields := map[typedResource][]leaf{}
			for _, resource := range resources {
				object, err := resource.client(s).Get(t.Context(), resource.name, metav1.GetOptions{})
				lab.Must(t, err)
				fields[resource] = leavesOf(object.Object)
			}
			edits := editByHand(s, fields, notAKey)
			for address, made := range edits {
				if strings.HasSuffix(address, ".rich") && len(made) == 0 {
					t.Errorf("nothing of %s was edited", address)
				}
			}
			edits.requireFound(t, "values", s.Chain())
			edits.requireFound(t, "values, by state alone", withoutConfiguration())
			// This puts the edits in state, so only the configuration still says what was meant.
			refresh()
			edits.requireFound(t, "values, after a refresh", s.Chain())
			// An item with another key is another item, which would hide the edits within it.
			editByHand(s, fields, innerKey).requireFound(t, "inner keys", s.Chain())
			editByHand(s, fields, outerKey).requireFound(t, "outer keys", s.Chain())
		})
	}
}
