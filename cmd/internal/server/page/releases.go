package page

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/verify"
)

// releaseList is the data for the page that says what runs where.
type releaseList struct {
	// Groups starts with the unhealthy releases, and then those that differ between targets.
	Groups []*releaseGroup
	// Differing counts the groups that differ.
	Differing int
	// Unread names the targets that block and list no release, so that nobody takes the page to be complete.
	Unread []string
}

// releaseGroup is the releases that have one name and one chart, in any target and namespace.
type releaseGroup struct {
	Name, Chart string
	// Variants has the most common one first.
	Variants []*variant
	Differs  bool
	worst    verify.Verdict
}

// variant is the releases of a group that have the same chart version and images. One row for each keeps the page short, however
// many targets there are.
type variant struct {
	// IsRead is false for releases that are not installed, or could not be read.
	IsRead         bool
	Version        comparedText
	Images         []comparedText
	ImagesRedacted bool
	Places         []place
}

// comparedText is a chart version or an image. Differs means that another variant of the group lacks it.
type comparedText struct {
	Text    string
	Differs bool
}

// place is one release in one target.
type place struct {
	Target string
	verify.Release
	// Where has the namespace, and the cluster, if they are needed to tell the release from the others of its group.
	Where string
}

func (s Site) listReleases(f filter) *releaseList {
	list := &releaseList{}
	var places []place
	for _, t := range s.Targets {
		if len(t.Report.Releases) == 0 && t.Report.Verdict.Blocks() {
			list.Unread = append(list.Unread, t.Name)
		}
		for _, release := range t.Report.Releases {
			p := place{Target: t.Name, Release: release}
			if len(t.Report.Clusters) > 1 {
				p.Where = release.Cluster
			}
			places = append(places, p)
		}
	}
	for _, same := range groupPlaces(places) {
		// Compare before filtering, so that one target's releases still show how they differ from the other targets'.
		group := newGroup(same)
		group.keep(f)
		if len(group.Variants) > 0 && (group.Differs || !f.OnlyDifferences) {
			list.Groups = append(list.Groups, group)
			if group.Differs {
				list.Differing++
			}
		}
	}
	slices.SortFunc(list.Groups, func(a, b *releaseGroup) int {
		sameLast := map[bool]int{false: 1}
		return cmp.Or(reporters.CompareVerdicts(a.worst, b.worst), sameLast[a.Differs]-sameLast[b.Differs],
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.Chart, b.Chart))
	})
	return list
}

type groupKey struct{ name, chart string }

// groupPlaces groups the releases by name and chart. A release whose chart is not known joins the first one of its name.
func groupPlaces(places []place) map[groupKey][]place {
	firstChart := map[string]string{}
	for _, p := range places {
		name := path.Base(p.Subject)
		firstChart[name] = cmp.Or(firstChart[name], p.Chart)
	}
	groups := map[groupKey][]place{}
	for _, p := range places {
		name := path.Base(p.Subject)
		p.Chart = cmp.Or(p.Chart, firstChart[name])
		key := groupKey{name: name, chart: p.Chart}
		groups[key] = append(groups[key], p)
	}
	return groups
}

func newGroup(places []place) *releaseGroup {
	first := places[0]
	group := &releaseGroup{Name: first.Subject, Chart: first.Chart}
	spansNamespaces := slices.ContainsFunc(places, func(p place) bool { return p.Subject != first.Subject })
	if spansNamespaces {
		group.Name = path.Base(first.Subject)
	}
	byContent := map[string]*variant{}
	for _, p := range places {
		if spansNamespaces {
			p.Where = strings.TrimSpace(p.Where + " " + path.Dir(p.Subject))
		}
		content := fmt.Sprintln(p.Revision != nil, p.ChartVersion, p.Images, p.ImagesRedacted)
		if byContent[content] == nil {
			v := &variant{IsRead: p.Revision != nil, Version: comparedText{Text: p.ChartVersion}, ImagesRedacted: p.ImagesRedacted}
			for _, image := range p.Images {
				v.Images = append(v.Images, comparedText{Text: image})
			}
			byContent[content], group.Variants = v, append(group.Variants, v)
		}
		byContent[content].Places = append(byContent[content].Places, p)
	}
	slices.SortStableFunc(group.Variants, func(a, b *variant) int { return len(b.Places) - len(a.Places) })
	for _, v := range group.Variants {
		slices.SortStableFunc(v.Places, func(a, b place) int { return reporters.CompareVerdicts(a.Verdict, b.Verdict) })
		for _, other := range group.Variants {
			if v.IsRead && other.IsRead && v.markDifferencesFrom(other) {
				group.Differs = true
			}
		}
	}
	return group
}

// markDifferencesFrom marks what another variant lacks, and reports whether there is any. If the other's images are hidden,
// it is not known to lack one.
func (v *variant) markDifferencesFrom(other *variant) (differs bool) {
	if v.Version.Text != other.Version.Text {
		v.Version.Differs, differs = true, true
	}
	for i, image := range v.Images {
		if !other.ImagesRedacted && !slices.ContainsFunc(other.Images, func(theirs comparedText) bool { return theirs.Text == image.Text }) {
			v.Images[i].Differs, differs = true, true
		}
	}
	return differs
}

// keep removes the releases that do not match a filter, and finds the worst verdict of the rest.
func (g *releaseGroup) keep(f filter) {
	g.worst = verify.Pass
	for _, v := range g.Variants {
		v.Places = slices.DeleteFunc(v.Places, func(p place) bool {
			return !f.matches(p.Target, p.Subject, p.Where, p.Verdict.String(), p.Chart, p.ChartVersion, strings.Join(p.Images, " "))
		})
		if len(v.Places) > 0 && v.Places[0].Verdict.Worse(g.worst) {
			g.worst = v.Places[0].Verdict
		}
	}
	g.Variants = slices.DeleteFunc(g.Variants, func(v *variant) bool { return len(v.Places) == 0 })
}

// shownPlaces is how many passing targets a variant names before the rest are collapsed.
const shownPlaces = 8

// Shown returns the places that are always visible, which include all that do not pass.
func (v *variant) Shown() []place {
	passing := slices.IndexFunc(v.Places, func(p place) bool { return p.Verdict == verify.Pass })
	if passing < 0 || len(v.Places)-passing <= shownPlaces {
		return v.Places
	}
	return v.Places[:passing+shownPlaces/2]
}

// Collapsed returns the other places.
func (v *variant) Collapsed() []place { return v.Places[len(v.Shown()):] }
