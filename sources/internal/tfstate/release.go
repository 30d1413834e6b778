package tfstate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/strvals"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/evidence"
)

type helmRelease struct {
	Name, Namespace, Chart, Repository, Version string

	Username string `json:"repository_username"`
	Password string `json:"repository_password"`

	Values  []string
	Set     []setting
	SetList []struct {
		Name  string
		Value []*string
	} `json:"set_list"`
	SetSensitive []setting `json:"set_sensitive"`
	WriteOnly    float64   `json:"set_wo_revision"`

	ResetValues bool `json:"reset_values"`
	ReuseValues bool `json:"reuse_values"`
	Timeout     float64
	PostRender  block[struct {
		Binary string `json:"binary_path"`
	}]
	Metadata block[struct {
		Chart         string
		Revision      float64
		FirstDeployed float64 `json:"first_deployed"`
	}]
}

type setting struct{ Name, Value, Type string }

// block is a nested block: a one-item list in provider 2.x, and an object in 3.x.
type block[T any] struct {
	content T
	listed  bool
}

func (b *block[T]) UnmarshalJSON(data []byte) error {
	if b.listed = bytes.HasPrefix(data, []byte("[")); !b.listed {
		return json.Unmarshal(data, &b.content)
	}
	var items []T
	err := json.Unmarshal(data, &items)
	if len(items) > 0 {
		b.content = items[0]
	}
	return err
}

var moduleCall = regexp.MustCompile(`module\.([^.\[]+)(?:\[(?:"(?:[^"\\]|\\.)*"|\d+)\])?`)

func addRelease(state *evidence.State, r resource) error {
	var release helmRelease
	if err := json.Unmarshal(r.attributes, &release); err != nil {
		return err
	}
	if release.Name == "" {
		return errors.New("no name")
	}
	metadata := release.Metadata.content
	intent := &evidence.Intent{
		Address: r.address, Resource: r.name, Alias: r.alias, Tainted: r.tainted, Deposed: r.deposed,
		Namespace: cmp.Or(release.Namespace, "default"), Name: release.Name,
		Chart: strings.TrimSpace(release.Chart), Repository: release.Repository, Version: strings.TrimSpace(release.Version),
		Username: release.Username, Password: release.Password,
		ResetValues: release.ResetValues, ReuseValues: release.ReuseValues, WriteOnly: release.WriteOnly > 0,
		PostRender: release.PostRender.content.Binary != "", Timeout: time.Duration(release.Timeout) * time.Second,
		ChartName: metadata.Chart, Revision: int(metadata.Revision),
	}
	if metadata.FirstDeployed > 0 {
		intent.FirstDeployed = time.Unix(int64(metadata.FirstDeployed), 0)
	}
	for _, call := range moduleCall.FindAllStringSubmatch(r.module, -1) {
		intent.Module = append(intent.Module, call[1])
	}
	var err error
	if intent.Values, err = release.merge(func(string, int) bool { return true }); err != nil {
		intent.ValuesProblem = &evidence.Problem{
			Summary: fmt.Sprintf("The values of %s cannot be merged: %v", r.address, err),
			Remedy:  "Helm's provider reads them the same way, so the state may have been edited. Apply again.",
		}
	}
	intent.Sensitive, _ = release.merge(r.marks)
	state.Secrets = append(append(state.Secrets, release.Password), stringsIn(intent.Sensitive)...)
	for _, set := range release.SetSensitive {
		state.Secrets = append(state.Secrets, set.Value)
	}
	state.Releases = append(state.Releases, intent)
	return nil
}

// marks reports whether item i of an input is sensitive.
func (r resource) marks(input string, i int) bool {
	return input == "set_sensitive" || slices.ContainsFunc(r.sensitive, func(path []string) bool {
		if len(path) < 2 {
			return len(path) == 0 || path[0] == input
		}
		position, err := strconv.Atoi(path[1])
		return path[0] == input && (err != nil || position == i)
	})
}

// merge builds the values in the provider's order, from the items that include accepts. Its errors
// name the item and never quote it.
func (h helmRelease) merge(include func(input string, i int) bool) (map[string]any, error) {
	values := map[string]any{}
	for i, text := range h.Values {
		var file map[string]any
		if !include("values", i) {
			continue
		}
		if err := yaml.Unmarshal([]byte(text), &file); err != nil {
			return nil, fmt.Errorf("values[%d] is not a YAML map", i)
		}
		values = evidence.Merge(values, file)
	}
	for _, input := range []struct {
		name     string
		settings []setting
	}{{"set", h.Set}, {"set_list", h.joinedLists()}, {"set_sensitive", h.SetSensitive}} {
		for i, set := range input.settings {
			if include(input.name, i) && set.into(values) != nil {
				return nil, fmt.Errorf("%s[%d] is not in Helm's --set syntax", input.name, i)
			}
		}
	}
	if err := evidence.CheckDepth(values); err != nil {
		return nil, err
	}
	return values, nil
}

func (h helmRelease) joinedLists() []setting {
	var settings []setting
	for _, list := range h.SetList {
		var items []string
		for _, item := range list.Value {
			// Provider 2.x drops empty strings as well as nulls.
			if item != nil && (*item != "" || !h.Metadata.listed) {
				items = append(items, *item)
			}
		}
		settings = append(settings, setting{Name: list.Name, Value: "{" + strings.Join(items, ",") + "}"})
	}
	return settings
}

func (s setting) into(values map[string]any) error {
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
