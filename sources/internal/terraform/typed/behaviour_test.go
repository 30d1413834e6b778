//go:build e2e

package typed

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
)

func TestTheTableIsWhatTheProviderDoes(t *testing.T) {
	s := onCluster(t, lab.KubernetesProvider)
	l := &learner{Scenario: s, log: t.Logf, schemas: s.ResourceSchemas(), fields: map[string]*observed{}}
	l.learnFromPlans()
	learnt := behaviour{
		Defaults:          shortest(l.fields, func(o *observed) string { return o.byDefault }),
		Kept:              shortest(l.fields, func(o *observed) bool { return o.kept }),
		ForcesReplacement: shortest(l.fields, func(o *observed) bool { return o.forcesReplacement }),
		NeverUpdated:      l.learnFromApplies(),
	}
	text, err := json.MarshalIndent(learnt, "", "  ")
	lab.Must(t, err)
	if text = append(text, '\n'); os.Getenv("UPDATE") != "" {
		lab.Must(t, os.WriteFile("behaviour.json", text, 0o600))
	} else if string(text) != string(behaviourJSON) {
		t.Errorf("behaviour.json is out of date; UPDATE=1 make e2e RUN=%s rewrites it", t.Name())
	}
}

// observed is what the provider does with one argument or block.
type observed struct {
	byDefault               string
	kept, forcesReplacement bool
}

type learner struct {
	*lab.Scenario
	log     func(format string, args ...any)
	schemas map[string]lab.ResourceSchema
	// fields is keyed by the whole name of each.
	fields map[string]*observed
}

// shortest keys each entry that is not zero by the shortest end of its name, of two words or more, that has no other entry.
func shortest[V comparable](fields map[string]*observed, entryOf func(*observed) V) map[string]V {
	ends := func(name string) (all []string) {
		words := strings.Split(name, ".")
		for n := 2; n <= len(words); n++ {
			all = append(all, strings.Join(words[len(words)-n:], "."))
		}
		return all
	}
	entries := map[string][]V{}
	for name, o := range fields {
		for _, end := range ends(name) {
			if !slices.Contains(entries[end], entryOf(o)) {
				entries[end] = append(entries[end], entryOf(o))
			}
		}
	}
	table := map[string]V{}
	var zero V
	for name, o := range fields {
		if all := ends(name); entryOf(o) != zero {
			table[all[slices.IndexFunc(all, func(end string) bool { return len(entries[end]) == 1 })]] = entryOf(o)
		}
	}
	return table
}

// inside finds the field that an argument or a block sets, within a block or within each of a list of them.
func inside(parent field, name string) (field, bool) {
	if isList(parent.goType) {
		parent = parent.element()
	}
	if !isBlock(parent.goType) {
		return field{}, false
	}
	s := structureOf(parent.goType)
	f, mapped := s.attribute(name)
	return parent.child(f), mapped && !s.providerOnly(name)
}

func (l *learner) of(f field) *observed {
	if l.fields[f.at] == nil {
		l.fields[f.at] = &observed{}
	}
	return l.fields[f.at]
}
