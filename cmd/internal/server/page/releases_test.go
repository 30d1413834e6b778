package page

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/verify"
)

func TestOnlyWhatIsKnownToDifferIsMarked(t *testing.T) {
	release := func(subject, version string, images ...string) verify.Release {
		return verify.Release{Subject: subject, Verdict: verify.Pass, Chart: "chart", ChartVersion: version, Images: images, Revision: &verify.Moment{}}
	}
	target := func(name string, releases ...verify.Release) Target {
		return Target{Name: name, Report: verify.Report{Verdict: verify.Pass, Releases: releases}}
	}
	hidden := release("system/dns", "1")
	hidden.ImagesRedacted = true
	site := Site{Targets: []Target{
		target("prod", release("prod/web", "1", "proxy:1", "web:1"), release("system/dns", "1", "dns:1"), release("system/log", "1")),
		target("dev", release("dev/web", "2", "proxy:1", "web:2"), hidden, verify.Release{Subject: "system/log"}),
	}}
	for asked, want := range map[filter]string{
		{}:                      "system/log: 1 prod; dev; | web: *1 proxy:1 *web:1 prod; *2 proxy:1 *web:2 dev; | system/dns: 1 dns:1 prod; 1 dev; |",
		{OnlyDifferences: true}: "web: *1 proxy:1 *web:1 prod; *2 proxy:1 *web:2 dev; |",
		{Text: "PROXY dev"}:     "web: *2 proxy:1 *web:2 dev; |",
		{Text: "absent"}:        "",
	} {
		var got strings.Builder
		for _, group := range site.listReleases(asked).Groups {
			fmt.Fprintf(&got, "%s: ", group.Name)
			for _, v := range group.Variants {
				for _, each := range append([]comparedText{v.Version}, v.Images...) {
					fmt.Fprintf(&got, "%s%s ", map[bool]string{true: "*"}[each.Differs], each.Text)
				}
				fmt.Fprintf(&got, "%s; ", v.Places[0].Target)
			}
			got.WriteString("| ")
		}
		if text := strings.Join(strings.Fields(got.String()), " "); text != want {
			t.Errorf("%+v:\n got %s\nwant %s", asked, text, want)
		}
	}
}
