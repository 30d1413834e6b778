//go:build e2e

package apiserver_test

import (
	"cmp"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/internal/schema"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify/internal/apiserver"
)

// TestMutatedCharts makes seeded mistakes in the values of each chart in $CHARTS, by default our own, and asks a real server
// about each built-in object that results. It fails if Review refuses what the server accepts, and logs what only the server
// refuses. EDITS says how many renders each chart gets, and SEED picks other mistakes.
func TestMutatedCharts(t *testing.T) {
	s := startServer(t)
	log.SetOutput(io.Discard) // Helm logs a warning for each value of the wrong type
	renders, _ := strconv.Atoi(cmp.Or(os.Getenv("EDITS"), "30"))
	seed, _ := strconv.ParseUint(os.Getenv("SEED"), 10, 64)
	random := rand.New(rand.NewPCG(seed, 0))
	seen, refused, missed := map[string]bool{}, 0, 0
	for _, chart := range lab.CorpusCharts(t) {
		values := lab.ReadValues(t, chart+".yaml")
		edits := lab.Mistakes(lab.WithDefaults(t, chart, values))
		for range renders {
			edited := lab.WithEdits(values, lab.Pick(random, edits, 3))
			for _, document := range documentsOf(chart, edited) {
				var body map[string]any
				if seen[document] || yaml.Unmarshal([]byte(document), &body) != nil || !isBuiltIn(body) {
					continue
				}
				seen[document] = true
				// A chart may name other namespaces, which do not exist.
				delete(nested.Map(body, "metadata"), "namespace")
				found, refusal := apiserver.Review(s.write(body)).Violations, s.refusal(body)
				switch {
				case refusal == nil && len(found) > 0:
					t.Errorf("%s: the server accepts a %s that is said to break %v", filepath.Base(chart), body["kind"], found)
				case refusal != nil && len(found) == 0:
					t.Logf("%s: missed: %s", filepath.Base(chart), prose.Truncate(refusal.Error(), 300))
					refused, missed = refused+1, missed+1
				case refusal != nil:
					refused++
				}
			}
		}
	}
	t.Logf("The server refused %d of %d objects, and Review missed %d of those.", refused, len(seen), missed)
	if refused == missed {
		t.Error("Review found no invalid object")
	}
}

func isBuiltIn(body map[string]any) bool {
	kind := nested.String(body, "kind")
	return schema.Builtin(nested.String(body, "apiVersion"), kind) != nil && !strings.HasSuffix(kind, "List")
}

// documentsOf renders a chart with Helm. It returns nothing if the values break a template.
func documentsOf(dir string, values map[string]any) (documents []string) {
	chart, err := loader.Load(dir)
	if err != nil || chartutil.ProcessDependenciesWithMerge(chart, values) != nil {
		return nil
	}
	release := chartutil.ReleaseOptions{Name: "app", Namespace: "default"}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion = chartutil.KubeVersion{Version: "v1.34.0", Major: "1", Minor: "34"}
	inputs, err := chartutil.ToRenderValuesWithSchemaValidation(chart, values, release, capabilities, true)
	if err != nil {
		return nil
	}
	files, _ := engine.Render(chart, inputs)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		documents = append(documents, strings.Split(files[name], "\n---")...)
	}
	return documents
}
