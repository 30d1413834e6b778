package tfstate

import (
	"slices"
	"strings"
	"unique"

	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfjson"
)

// resource is one resource instance, read from either raw state or `show -json`.
type resource struct {
	address, module  string
	kind, name       string
	data             bool
	alias            string
	tainted, deposed bool
	attributes       tfjson.Text
	// raw means that the attributes are encoded as in raw state.
	raw bool
	// sensitive holds the paths of the sensitive attributes.
	sensitive [][]string
}

// decode reads the attributes into a struct.
func (r resource) decode(target any) error {
	// `show -json` leaves out an empty object.
	if r.attributes.Missing() && !r.raw {
		return nil
	}
	return r.attributes.DecodeInto(target)
}

// inventory collects what rollcall keeps of a state while the state is being read.
type inventory struct {
	instances []*Instance
	// resources holds only the resources whose type passes givesEvidence.
	resources []resource
	secrets   []string
	outputs   outputs
}

func (in *inventory) add(r resource) {
	r.kind = unique.Make(r.kind).Value()
	if !r.deposed {
		instance := &Instance{
			Address: r.address, Type: r.kind, Sensitive: r.sensitive, Tainted: r.tainted, attributes: r.attributes, raw: r.raw,
		}
		in.instances = append(in.instances, instance)
	}
	if givesEvidence(r.kind) {
		in.resources = append(in.resources, r)
	}
	// The secrets of a release are collected by addRelease instead.
	if r.kind != "helm_release" {
		in.secrets = append(in.secrets, r.secrets()...)
	}
}

// givesEvidence reports whether collect needs the resources of a type.
func givesEvidence(kind string) bool {
	return ReachesCluster(kind) || kind == "aws_autoscaling_schedule" ||
		strings.HasPrefix(kind, "aws_eks_") || strings.HasPrefix(kind, "rancher2_")
}

// longestSecret is the API server's limit on the size of a request. No object can hold a longer string, so a longer
// secret need not be kept for redaction.
const longestSecret = 3 * textfile.MiB

func (in *inventory) addOutputs(all outputs) {
	in.outputs = all
	for _, output := range all {
		if output.Sensitive {
			in.secrets = append(in.secrets, stringsIn(output.Encoded.DecodePart(nil, longestSecret))...)
		}
	}
}

// secrets returns the strings in the resource's sensitive attributes.
func (r resource) secrets() []string {
	if len(r.sensitive) == 0 {
		return nil
	}
	attributes := r.markedAttributes()
	var secrets []string
	for _, path := range r.sensitive {
		value := attributes
		for _, step := range path {
			// If the path cannot be followed further, as into a set, the whole value at this point counts as sensitive.
			if child, ok := children(value)[step]; ok {
				value = child
			}
		}
		secrets = append(secrets, stringsIn(value)...)
	}
	return secrets
}

// markedAttributes decodes only the attributes that contain a sensitive path. If some path does not start at an
// existing attribute, it decodes them all.
func (r resource) markedAttributes() any {
	marked := r.attributes.DecodePart(func(name string) bool {
		return slices.ContainsFunc(r.sensitive, func(path []string) bool { return len(path) > 0 && path[0] == name })
	}, longestSecret)
	for _, path := range r.sensitive {
		if len(path) == 0 {
			return r.attributes.DecodePart(nil, longestSecret)
		}
		if _, found := children(marked)[path[0]]; !found {
			return r.attributes.DecodePart(nil, longestSecret)
		}
	}
	return marked
}
