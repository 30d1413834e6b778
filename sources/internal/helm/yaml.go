package helm

import (
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// decodeDocument returns a YAML map as the API server would be sent it. lenient means that strict
// parsing refuses it.
func decodeDocument(text string) (body map[string]any, lenient bool, err error) {
	if body, ok := readBlocks(text); ok {
		return body, false, nil
	}
	return decodeThroughJSON(text)
}

// decodeThroughJSON is how Kubernetes' clients read YAML.
func decodeThroughJSON(text string) (body map[string]any, lenient bool, err error) {
	asJSON, err := yaml.YAMLToJSONStrict([]byte(text))
	if lenient = err != nil; lenient {
		asJSON, err = yaml.YAMLToJSON([]byte(text))
	}
	if err == nil {
		err = kubejson.Unmarshal(asJSON, &body)
	}
	return body, lenient, err
}
