package tfstate

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/nested"
)

// Setting is one item of set or set_sensitive.
type Setting struct{ Name, Value, Type string }

// merge merges a release's values in the provider's order, using only the items that include accepts. Its errors name
// the item but never quote it.
func (h helmRelease) merge(include func(input string, i int) bool) (map[string]any, error) {
	values := map[string]any{}
	for i, text := range h.Values {
		if !include("values", i) {
			continue
		}
		file, err := ParseValues(text)
		if err != nil {
			return nil, fmt.Errorf("values[%d] %w", i, err)
		}
		values = nested.Merge(values, file)
	}
	provider2 := h.Metadata.listed
	var lists []Setting
	for _, list := range h.SetList {
		lists = append(lists, ListSetting(list.Name, list.Value, provider2))
	}
	for _, input := range []struct {
		name     string
		settings []Setting
	}{{"set", h.Set}, {"set_list", lists}, {"set_sensitive", h.SetSensitive}} {
		for _, i := range Order(input.settings, provider2 && input.name != "set_list") {
			if include(input.name, i) && input.settings[i].Into(values) != nil {
				return nil, fmt.Errorf("%s[%d] is not in Helm's --set syntax", input.name, i)
			}
		}
	}
	if err := nested.CheckDepth(values); err != nil {
		return nil, err
	}
	return values, nil
}

// The errors of ParseValues. Each completes a sentence whose subject is the text.
var (
	ErrNotYAMLMap = errors.New("is not a YAML map")
	ErrTooDeep    = fmt.Errorf("is nested more than %d levels deep, which is more than rollcall reads", nested.MaxDepth)
)

// ParseValues reads one item of values as the provider does. Its errors never quote the text, as the parser's own may.
func ParseValues(text string) (map[string]any, error) {
	var values map[string]any
	err := yaml.Unmarshal([]byte(text), &values)
	switch {
	// The parser has a far higher limit of its own, and no type for that error.
	case err != nil && strings.Contains(err.Error(), "exceeded max depth"), nested.CheckDepth(values) != nil:
		return nil, ErrTooDeep
	case err != nil:
		return nil, ErrNotYAMLMap
	}
	return values, nil
}

// Order returns the indexes of settings in the order in which the provider applies them.
//
// hashed is for version 2 of the provider, where set and set_sensitive are unordered sets. Neither the order in the
// configuration nor the order in state matters there: the plugin SDK sorts the items by the decimal text of a checksum.
func Order(settings []Setting, hashed bool) []int {
	positions := make([]int, len(settings))
	for i := range positions {
		positions[i] = i
	}
	if hashed {
		slices.SortStableFunc(positions, func(a, b int) int { return cmp.Compare(settings[a].hash(), settings[b].hash()) })
	}
	return positions
}

func (s Setting) hash() string {
	sum := crc32.ChecksumIEEE([]byte("name:" + s.Name + ";type:" + s.Type + ";value:" + s.Value + ";"))
	return strconv.FormatUint(uint64(sum), 10)
}

// ListSetting converts an item of set_list to the equivalent setting, such as name={a,b}.
func ListSetting(name string, list []*string, provider2 bool) Setting {
	var items []string
	for _, item := range list {
		// Provider 2.x drops empty strings as well as nulls.
		if item != nil && (*item != "" || !provider2) {
			items = append(items, *item)
		}
	}
	return Setting{Name: name, Value: "{" + strings.Join(items, ",") + "}"}
}

// Into applies the setting to values. Its error may quote the setting.
func (s Setting) Into(values map[string]any) error {
	switch s.Type {
	case "string":
		return strvals.ParseIntoString(s.Name+"="+s.Value, values)
	case "literal":
		var parsed any
		err := yaml.Unmarshal([]byte(s.Name+": "+s.Value), &parsed)
		if fields, ok := parsed.(map[string]any); ok {
			parsed = fields[s.Name]
		}
		values[s.Name] = parsed
		return err
	default:
		return strvals.ParseInto(s.Name+"="+s.Value, values)
	}
}
