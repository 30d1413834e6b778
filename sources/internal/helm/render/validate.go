package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/sources/internal/helm/helmchart"
)

// validate makes the checks that Helm does before it renders: of the chart's type, its kubeVersion and its
// values.schema.json. Unlike Helm, it does not check against a schema that refers to another document. It removes such
// a schema from the chart.
func validate(loaded *chart.Chart, values map[string]any, capabilities *chartutil.Capabilities) error {
	if loaded.Metadata.Type == "library" {
		return errors.New("a library chart cannot be installed")
	}
	wanted, version := loaded.Metadata.KubeVersion, capabilities.KubeVersion.String()
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, version) {
		return fmt.Errorf("the chart needs Kubernetes %s, and the cluster has %s", wanted, version)
	}
	// Drop each schema that refers to another document, because the validator would fetch that document from the network
	// or from this machine's disk. Drop a schema that is not JSON too.
	helmchart.Each(loaded, func(c *chart.Chart) {
		var schema any
		if json.Unmarshal(c.Schema, &schema) != nil || !selfContained(schema) {
			c.Schema = nil
		}
	})
	all, err := chartutil.CoalesceValues(loaded, values)
	if err != nil {
		return err
	}
	if err := chartutil.ValidateAgainstSchema(loaded, all); err != nil {
		return &SchemaError{Message: err.Error(), Paths: refusedPaths(loaded, all)}
	}
	return nil
}

// SchemaError means that the values do not fit the chart's values.schema.json.
type SchemaError struct {
	Message string
	// Paths holds the path of each value that the schema refuses, such as ["image", "tag"].
	Paths [][]string
}

func (e *SchemaError) Error() string { return "the values do not fit the chart's schema: " + e.Message }

// refusedPaths returns the path of each value that the schema of a chart or of its subcharts refuses. It validates the
// values a second time, because Helm's own error has only text.
func refusedPaths(c *chart.Chart, values map[string]any) [][]string {
	const location = "file:///values.schema.json"
	var paths [][]string
	compiler := jsonschema.NewCompiler()
	if document, err := jsonschema.UnmarshalJSON(bytes.NewReader(c.Schema)); err == nil && compiler.AddResource(location, document) == nil {
		var invalid *jsonschema.ValidationError
		if schema, err := compiler.Compile(location); err == nil && errors.As(schema.Validate(values), &invalid) {
			paths = innermostPaths(invalid)
		}
	}
	for _, subchart := range c.Dependencies() {
		if own := nested.Map(values, subchart.Name()); own != nil {
			for _, path := range refusedPaths(subchart, own) {
				paths = append(paths, append([]string{subchart.Name()}, path...))
			}
		}
	}
	return paths
}

// innermostPaths returns the paths of the values that caused an error. The validator's errors form a tree, whose leaves
// name those values.
func innermostPaths(invalid *jsonschema.ValidationError) [][]string {
	if len(invalid.Causes) == 0 {
		return [][]string{invalid.InstanceLocation}
	}
	var paths [][]string
	for _, cause := range invalid.Causes {
		paths = append(paths, innermostPaths(cause)...)
	}
	return paths
}

// builtInDialect matches the values of $schema that the validator knows without fetching them.
var builtInDialect = regexp.MustCompile(`^https?://json-schema\.org/((draft-0[467]|draft/20(19-09|20-12))/)?schema#?$`)

// selfContained reports whether a JSON schema can be used without fetching any other document.
func selfContained(schema any) bool {
	switch schema := schema.(type) {
	case []any:
		for _, item := range schema {
			if !selfContained(item) {
				return false
			}
		}
	case map[string]any:
		for key, field := range schema {
			text, isText := field.(string)
			isReference := key == "$ref" || key == "$dynamicRef" || key == "$recursiveRef"
			needsFetch := isReference && !strings.HasPrefix(text, "#") || key == "$schema" && !builtInDialect.MatchString(text)
			if isText && needsFetch || !selfContained(field) {
				return false
			}
		}
	}
	return true
}
