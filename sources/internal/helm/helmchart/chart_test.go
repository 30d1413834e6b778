package helmchart

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/tree"
)

func TestWhichEditsConcernAMissingDependency(t *testing.T) {
	const metadata = `{apiVersion: v2, name: wrapper, version: 1.0.0,
 dependencies: [{name: redis, alias: cache, version: 7.0.0, repository: "https://charts.example.test"}]}`
	load := func(edit tree.Memory) *Chart {
		files := tree.Memory{"c/Chart.yaml": metadata, "c/values.yaml": "{cache: {size: 1}, own: 1}"}
		maps.Copy(files, edit)
		loaded, err := Load(t.Context(), files, "c", Dependencies{})
		if err != nil {
			t.Fatal(err)
		}
		return loaded
	}
	for _, row := range []struct {
		file, text string
		want       bool
	}{
		{file: "Chart.yaml", text: strings.Replace(metadata, "7.0.0", "7.1.0", 1), want: true},
		{file: "Chart.yaml", text: "# A comment.\n" + metadata},
		{file: "Chart.lock", text: "dependencies: [{name: redis, version: 7.0.1}]", want: true},
		{file: "values.yaml", text: "{cache: {size: 2}, own: 1}", want: true},
		{file: "values.yaml", text: "{cache: {size: 1}, own: 1, global: {a: b}}", want: true},
		{file: "values.yaml", text: "{cache: {size: 1}, own: 2}"},
	} {
		if got := ChangesMissing(load(nil), load(tree.Memory{"c/" + row.file: row.text})); got != row.want {
			t.Errorf("got %t for %s as %s", got, row.file, row.text)
		}
	}
}

func TestDependenciesThatMultiplyMeetALimit(t *testing.T) {
	files := tree.Memory{"c3/Chart.yaml": "{apiVersion: v2, name: last, version: 1.0.0}"}
	for i := range 100 {
		files[fmt.Sprint("c3/file", i)] = "text"
	}
	for level := range 3 {
		var dependencies string
		for i := range 15 {
			dependencies += fmt.Sprintf(`{name: d%d, version: 1.0.0, repository: "file://../c%d"},`, i, level+1)
		}
		files[fmt.Sprintf("c%d/Chart.yaml", level)] = "{apiVersion: v2, name: c, version: 1.0.0, dependencies: [" + dependencies + "]}"
	}
	if _, err := Load(t.Context(), files, "c0", Dependencies{}); err == nil || !strings.Contains(err.Error(), "more than 20000 files") {
		t.Errorf("got %v", err)
	}
}
