package nested

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// asKubernetesReads accepts what the API server does: invalid UTF-8, and base64 with line breaks.
var asKubernetesReads = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsonv1.ParseBytesWithLooseRFC4648(true))

// Convert fills a Go type, such as that of a Kubernetes kind, from a map. Fields that the type lacks are ignored, and a number that does
// not fit its field is an error, as for the API server. apimachinery's FromUnstructured would take several milliseconds in every process.
func Convert(fields map[string]any, target any) error {
	text, err := json.Marshal(fields, asKubernetesReads)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, target, asKubernetesReads)
}
