package predict

import (
	"reflect"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

func TestTheChartChangeOfAForecast(t *testing.T) {
	const dependencies = "dependencies: [{name: cache, alias: hot, version: '*'}, {name: off-by-default, version: '*', condition: wanted}]"
	files := func(version string) tree.Memory {
		versions := "version: " + version + ", appVersion: v" + version
		return tree.Memory{
			"chart/Chart.yaml":                       "{apiVersion: v2, name: app, " + versions + ", " + dependencies + "}",
			"chart/values.yaml":                      "{color: white, size: small, wanted: false}",
			"chart/charts/cache/Chart.yaml":          "{apiVersion: v2, name: cache, version: 1" + version + "}",
			"chart/charts/cache/templates/a.yaml":    "{apiVersion: v1, kind: ConfigMap, metadata: {name: cache}}",
			"chart/charts/off-by-default/Chart.yaml": "{apiVersion: v2, name: off-by-default, version: 2" + version + "}",
		}
	}
	got := releaseCase{baseFiles: files("1.0.0"), commitFiles: files("2.0.0"), provider3: true}.forecast(t).Chart
	want := &evidence.ChartChange{
		Name: "app", From: "1.0.0", To: "2.0.0", FromApp: "v1.0.0", ToApp: "v2.0.0",
		Subcharts: []evidence.ChartChange{{Name: "cache", From: "11.0.0", To: "12.0.0"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := (releaseCase{baseFiles: files("1.0.0"), commit: `values = ["color: red"]`}).forecast(t).Chart; got != nil {
		t.Errorf("the chart stays, and got %+v", got)
	}
}
