package helm

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// validate makes the checks that Helm does before it renders.
func validate(loaded *chart.Chart, values map[string]any, capabilities *chartutil.Capabilities) error {
	if loaded.Metadata.Type == "library" {
		return errors.New("a library chart cannot be installed")
	}
	wanted, version := loaded.Metadata.KubeVersion, capabilities.KubeVersion.String()
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, version) {
		return fmt.Errorf("the chart needs Kubernetes %s, and the cluster has %s", wanted, version)
	}
	// The validator would fetch what a schema refers to, from the network or from this machine's disk.
	eachChart(loaded, func(c *chart.Chart) {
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
		return fmt.Errorf("%s%w", schemaErrorPrefix, err)
	}
	return nil
}

const schemaErrorPrefix = "the values do not fit the chart's schema: "

var misfitPath = regexp.MustCompile(`(?m)- at '/?([^']*)': `)

// Misfits returns the keys that lead to each value which a chart's schema has refused.
func Misfits(err error) (paths [][]string, isSchema bool) {
	if err == nil || !strings.HasPrefix(err.Error(), schemaErrorPrefix) {
		return nil, false
	}
	for _, match := range misfitPath.FindAllStringSubmatch(err.Error(), -1) {
		paths = append(paths, strings.Split(match[1], "/"))
	}
	return paths, len(paths) > 0
}

// builtInDraft matches the dialects that the validator knows without fetching them.
var builtInDraft = regexp.MustCompile(`^https?://json-schema\.org/((draft-0[467]|draft/20(19-09|20-12))/)?schema#?$`)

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
			leadsOut := isReference && !strings.HasPrefix(text, "#") || key == "$schema" && !builtInDraft.MatchString(text)
			if isText && leadsOut || !selfContained(field) {
				return false
			}
		}
	}
	return true
}
