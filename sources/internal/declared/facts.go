package declared

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/sources/internal/provider"
	"github.com/rollcall/rollcall/sources/internal/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/tfeval/value"
)

// mismatch turns a difference into evidence. cause is the commit that brought it about, or nil.
func (o outcome) mismatch(d desired.Difference, s subject, cause *step) evidence.Mismatch {
	m := evidence.Mismatch{
		Field: fieldOf(d), WantAbsent: d.WantAbsent, GotAbsent: d.GotAbsent, Sensitive: d.Provenance.Sensitive(),
		Doubt: doubtOf(d.Provenance), Files: d.Provenance.Files(), Ignored: d.Ignored, FromState: d.Provenance.State(),
		Want: d.Want, Got: d.Got, Location: o.locate(d, s, cause),
	}
	for _, variable := range d.Provenance.Variables() {
		m.Variables = append(m.Variables, variable.Name)
	}
	return m
}

// compared counts what an outcome could compare: the values, the name, the namespace and the chart.
func compared(o outcome) int {
	if o.intent == nil {
		return 0
	}
	count := len(o.intent.Leaves()) + o.intent.KnownArguments()
	for _, field := range []desired.Field[string]{o.intent.Name, o.intent.Namespace, o.intent.Chart, o.intent.Repository, o.intent.Version} {
		if field.Set && field.Unknown == nil {
			count++
		}
	}
	return count
}

// leftOut lists what the best match could not compare. Where that hides a difference from the commit
// itself, a later commit has made the field unknown, and the commit's change is as good as unknown.
func leftOut(best, atCommit, change outcome, block *evidence.Block) []evidence.LeftOut {
	var all []evidence.LeftOut
	for _, omission := range best.LeftOut {
		each := unknownFact(omission.Unknown)
		each.Field, each.Location = omittedField(omission), block
		if best.intent != nil && errors.Is(best.intent.Problem, provider.ErrUnmapped) {
			each.Needs = evidence.NeedsSupport
		}
		each.ByCommit = change.touches(each.Field) || atCommit.differsIn(each.Field)
		all = append(all, each)
	}
	return all
}

func unknownFact(unknown *value.Unknown) evidence.LeftOut {
	var fact evidence.LeftOut
	for _, reason := range unknown.Reasons {
		fact.Reasons = append(fact.Reasons, reason.String())
	}
	only := func(cause value.Cause) bool {
		return !slices.ContainsFunc(unknown.Reasons, func(reason value.Reason) bool { return reason.Cause != cause })
	}
	switch {
	case len(unknown.Reasons) == 0:
		fact.Reasons = []string{"state has another provider configuration, which may be of another cluster"}
	case slices.ContainsFunc(unknown.Reasons, func(reason value.Reason) bool { return reason.Cause == value.Invalid }):
		fact.Needs = evidence.NeedsFix
	case only(value.UnsetVariable):
		fact.Needs, fact.Variable = evidence.NeedsVariable, unknown.Reasons[0].Name
	case only(value.Module):
		fact.Needs = evidence.NeedsModules
	case only(value.WorkspaceName):
		fact.Needs = evidence.NeedsWorkspaceName
	}
	return fact
}

// gaps lists the blocks and var files that could not be read, and that no release accounts for.
func (c *comparison) gaps(ctx context.Context) ([]evidence.LeftOut, error) {
	var unreadable []string
	if c.Plan == nil {
		unreadable = c.asked.files.unreadable()
	}
	if len(c.asked.Gaps)+len(unreadable) == 0 {
		return nil, nil
	}
	edits, err := c.recentEdits(ctx)
	var all []evidence.LeftOut
	add := func(fact evidence.LeftOut, touches func(*edit) bool) {
		fact.LastEdit = lastEdit(edits, touches)
		fact.ByCommit = fact.LastEdit.Commit == c.Landing
		all = append(all, fact)
	}
	for i := range c.asked.Gaps {
		gap := &c.asked.Gaps[i]
		covers := func(address string) bool { return c.asked.GapOver(c.asked.Current(address)) == gap }
		if slices.ContainsFunc(addressesOf(c.inState), covers) {
			continue
		}
		fact := unknownFact(gap.Unknown)
		fact.Address, fact.Location = gap.Address, c.asked.route(gap.Calls, gap.Location)
		// A module that has been applied and made no release, such as a VPC, is not ours to doubt.
		makesOtherThings := gap.Type == "" && gap.Address != "" && slices.ContainsFunc(c.Addresses, covers)
		add(fact, func(e *edit) bool {
			return !makesOtherThings && !sameGap(gapAt(e.after, gap.Address), gapAt(e.before, gap.Address))
		})
	}
	for _, file := range unreadable {
		fact := evidence.LeftOut{
			Address: file, Reasons: []string{"git does not hold it in clear"}, Location: &evidence.Block{File: file, Line: 1},
		}
		add(fact, func(e *edit) bool { return slices.Contains(e.changed, file) })
	}
	return all, err
}

func gapAt(v *Version, address string) *tfeval.Gap {
	if at := slices.IndexFunc(v.Gaps, func(gap tfeval.Gap) bool { return gap.Address == address }); at >= 0 {
		return &v.Gaps[at]
	}
	return nil
}

// within reports whether an address is a block's own, or lies in the module that the block calls.
func within(address, block string) bool {
	return address == block || strings.HasPrefix(address, block+".")
}

// addInputs tells redaction of the values that an outcome's differences quote.
func addInputs(inputs *evidence.Inputs, o outcome) {
	if len(o.Differences) == 0 || o.intent == nil {
		return
	}
	addValues(inputs, o.intent)
	for _, d := range o.Differences {
		if d.Provenance.Sensitive() {
			inputs.Sensitive = evidence.MergeMarks(inputs.Sensitive, marked(d.Path))
		}
		// A value that git holds is no more secret than the one that it replaces, which is judged by
		// where the chart put it.
		if text, isText := d.Want.(string); isText && !d.GotAbsent && o.version.committed(d.Provenance) {
			inputs.Public = append(inputs.Public, text)
		}
	}
}

func addValues(inputs *evidence.Inputs, intent *desired.Intent) {
	if intent == nil {
		return
	}
	inputs.Values = append(inputs.Values, intent.Values)
	markSecrets(inputs, intent)
}

// marked returns a map in which only a path is set. A list is marked as a whole.
func marked(path fieldpath.Path) map[string]any {
	if len(path) == 0 {
		return nil
	}
	var inner any = true
	if len(path) > 1 && path[1].Kind == fieldpath.Field {
		inner = marked(path[1:])
	}
	return map[string]any{path[0].Name: inner}
}
