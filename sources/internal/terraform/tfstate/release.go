package tfstate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcall/rollcall/internal/evidence"
)

// helmRelease holds the attributes of a helm_release, in version 2 or 3 of the provider.
type helmRelease struct {
	Name, Namespace, Chart, Repository, Version string

	Username string `json:"repository_username"`
	Password string `json:"repository_password"`

	Values  []string
	Set     []Setting
	SetList []struct {
		Name  string
		Value []*string
	} `json:"set_list"`
	SetSensitive []Setting `json:"set_sensitive"`
	WriteOnly    float64   `json:"set_wo_revision"`

	ResetValues bool `json:"reset_values"`
	ReuseValues bool `json:"reuse_values"`
	SkipCRDs    bool `json:"skip_crds"`
	Update      bool `json:"dependency_update"`
	Timeout     float64
	PostRender  block[struct {
		Binary string `json:"binary_path"`
		Args   []string
	}]
	Metadata block[struct {
		Chart         string
		Revision      float64
		FirstDeployed float64 `json:"first_deployed"`
	}]
}

// block is a nested block: a one-item list in provider 2.x, and an object in 3.x.
type block[T any] struct {
	object T
	items  []T
	listed bool
}

func (b *block[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	b.listed = decoder.PeekKind() == '['
	if b.listed {
		return json.UnmarshalDecode(decoder, &b.items)
	}
	return json.UnmarshalDecode(decoder, &b.object)
}

func (b *block[T]) content() T {
	if len(b.items) > 0 {
		return b.items[0]
	}
	return b.object
}

var moduleCall = regexp.MustCompile(`module\.([^.\[]+)(?:\[(?:"(?:[^"\\]|\\.)*"|\d+)\])?`)

func addRelease(state *evidence.State, r resource) error {
	var release helmRelease
	if err := r.decode(&release); err != nil {
		return err
	}
	if release.Name == "" {
		return errors.New("no name")
	}
	metadata := release.Metadata.content()
	inState := &evidence.ReleaseInState{
		Address: r.address, Alias: r.alias, Tainted: r.tainted, Deposed: r.deposed,
		Namespace: cmp.Or(release.Namespace, "default"), Name: release.Name,
		Chart: strings.TrimSpace(release.Chart), Repository: release.Repository, Version: strings.TrimSpace(release.Version),
		SensitiveChart: r.isSensitive("chart", 0) || r.isSensitive("version", 0), SensitiveRepository: r.isSensitive("repository", 0),
		Username: release.Username, Password: release.Password,
		ResetValues: release.ResetValues, ReuseValues: release.ReuseValues, WriteOnly: release.WriteOnly > 0,
		PostRender: release.PostRender.content().Binary != "", Timeout: time.Duration(release.Timeout) * time.Second,
		ChartName: metadata.Chart, Revision: int(metadata.Revision), SkipCRDs: release.SkipCRDs, DependencyUpdate: release.Update,
	}
	renderer := release.PostRender.content()
	inState.PostRenderer = strings.Join(strings.Fields(renderer.Binary+" "+strings.Join(renderer.Args, " ")), " ")
	inState.WriteOnlyRevision = int(release.WriteOnly)
	if metadata.FirstDeployed > 0 {
		inState.FirstDeployed = time.Unix(int64(metadata.FirstDeployed), 0)
	}
	for _, call := range moduleCall.FindAllStringSubmatch(r.module, -1) {
		inState.Module = append(inState.Module, call[1])
	}
	var err error
	inState.Values, err = release.merge(func(string, int) bool { return true })
	if err != nil {
		inState.ValuesProblem = &evidence.Problem{
			Summary: fmt.Sprintf("The values of %s cannot be merged: %v", r.address, err),
			Hint:    "Helm's provider reads them the same way, so the state may have been edited. Apply again.",
		}
	}
	inState.Sensitive, _ = release.merge(r.isSensitive)
	state.Secrets = append(state.Secrets, release.Password)
	for _, set := range release.SetSensitive {
		state.Secrets = append(state.Secrets, set.Value)
	}
	// In the attributes that hold Helm values, a sensitive mark may cover a whole values file, most of which is
	// harmless. So collect secrets only from the marks on other attributes.
	r.sensitive = slices.DeleteFunc(slices.Clone(r.sensitive), func(path []string) bool {
		return len(path) == 0 || slices.Contains(valueAttributes, path[0])
	})
	state.Secrets = append(state.Secrets, r.secrets()...)
	state.Releases = append(state.Releases, inState)
	return nil
}

var valueAttributes = []string{"values", "set", "set_list", "set_sensitive", "metadata", "manifest", "resources"}

// isSensitive reports whether item i of an argument, such as values or set, is sensitive.
func (r resource) isSensitive(input string, i int) bool {
	return input == "set_sensitive" || slices.ContainsFunc(r.sensitive, func(path []string) bool {
		if len(path) < 2 {
			return len(path) == 0 || path[0] == input
		}
		position, err := strconv.Atoi(path[1])
		return path[0] == input && (err != nil || position == i)
	})
}
