// Package redact decides which values a report may show.
//
// It goes first by where a value came from: flow.go compares a unit's objects with twins that were
// made without its secrets. The secrets that are known by value, and the rules by name, are a second net.
package redact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/fieldpath"
	"github.com/rollcall/rollcall/internal/nested"
	"github.com/rollcall/rollcall/internal/secrecy"
	"github.com/rollcall/rollcall/verify/internal/drift"
)

// Mask replaces a secret in a text.
const Mask = secrecy.Redacted

// Options is what the user and the caller add to the evidence.
type Options struct {
	// HideValues treats every value as a secret.
	HideValues bool
	// Tokens are credentials of our own.
	Tokens []string
}

// shared is what the redactors of one report have in common.
type shared struct {
	hideValues bool
	// tokens are our own. stated is what the configuration marks, and state outside releases' files of values, and
	// ofReleases what is sensitive in those.
	tokens, stated, ofReleases matcher
	// names is what reports print anyway. A user name in a Secret often equals one.
	names    string
	nameList []string
	byUnit   map[evidence.UnitKey]*Redactor
}

// Redactor knows the secrets of the whole verification and, optionally, those of one unit.
// It is not safe for concurrent use.
type Redactor struct {
	*shared
	// unit is nil for findings that are about none.
	unit *evidence.Unit
	flow
	// own holds the unit's secrets, and unused the strings that its values hold and no ordinary object shows.
	own, unused matcher
	// inSecrets and inObjects are the text of the unit's Secrets and of its other objects. declared
	// is the part of inObjects that the unit asks for, and cleared what the configuration vouches for.
	inSecrets, inObjects, declared, cleared strings.Builder
	// secretVariables names the environment variables that the unit takes from a Secret.
	secretVariables map[string]bool
	// searched holds the texts that the rules by name have been through.
	searched map[string]bool
	// asked means that a value or a text from outside was judged, and hid that something was hidden.
	asked, hid bool
}

// New collects the secrets that could reach any finding.
func New(ev *evidence.Evidence, options Options) *Redactor {
	units := ev.AllUnits()
	s := &shared{hideValues: options.HideValues, nameList: namesIn(ev, units), byUnit: map[evidence.UnitKey]*Redactor{}}
	s.names = strings.Join(s.nameList, "\n")
	for _, token := range slices.Concat(ev.Tokens, options.Tokens) {
		s.tokens.add(token)
	}
	for _, secret := range slices.Concat(ev.State.Secrets, ev.Configuration.Secrets) {
		if !isCommonWord(secret) {
			s.stated.add(secret)
		}
	}
	for _, unit := range units {
		s.addSensitive(unit.Inputs)
	}
	return &Redactor{shared: s}
}

// addSensitive lets one release's secrets be recognised where someone has pasted them into another.
func (s *shared) addSensitive(inputs evidence.Inputs) {
	if len(inputs.Sensitive) == 0 {
		return
	}
	inputs.Replace(inputs.InState, func(secret any, _ secrecy.Level) any {
		text, _ := secret.(string)
		// Without a configuration, all that shares a file with a secret is marked.
		onlyBesideSecret := inputs.Clearances == nil && isOrdinary(text)
		if !isCommonWord(text) && !onlyBesideSecret {
			s.ofReleases.add(text)
		}
		return secret
	})
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z][a-z]{0,15}\.?$`)
	// joinedName matches a region, a port, or two words in lower case, such as orders-db. Three may be a passphrase.
	joinedName = regexp.MustCompile(`^[a-z]{2}(-[a-z]{1,12}){1,2}-\d[a-z]?$|^\d{4,5}$|^[a-z]{1,12}[-_][a-z]{1,12}$`)
	// address matches a host, an image or a URL without a login or a query.
	address = regexp.MustCompile(`^([a-z]+://)?[a-z0-9-]+([./:][a-z0-9_-]+)+/?$`)
)

// isCommonWord reports whether a text is one that turns up anywhere, such as "error".
func isCommonWord(text string) bool {
	return len(text) < shortestPart || len(text) < 2*shortestPart && plainWord.MatchString(text)
}

// isOrdinary reports whether a text looks like a name, and not like something made to be hard to guess.
func isOrdinary(text string) bool { return plainWord.MatchString(text) || address.MatchString(text) }

// isName reports whether a text is of the kind that stands beside a password: a user, a database, a region or a port.
func isName(text string) bool { return plainWord.MatchString(text) || joinedName.MatchString(text) }

func namesIn(ev *evidence.Evidence, units []*evidence.Unit) []string {
	names := []string{ev.Branch.Name, ev.Branch.Remote, ev.Run.Workspace.URL(), ev.Rancher.Name}
	for _, cluster := range ev.Clusters {
		names = append(names, cluster.Name, cluster.Server)
	}
	for _, group := range ev.Nodes.Groups {
		names = append(names, group.Terraform.Cluster, group.Terraform.Name)
	}
	for _, unit := range units {
		names = append(names, unit.ID, unit.Address, unit.Inputs.Package)
		for ref := range unit.Live {
			names = append(names, ref.Name, ref.Kind)
		}
		// Values may hold whole objects, with their kinds and versions.
		manifests := slices.Clone(unit.Inputs.Rendered)
		for _, version := range unit.History {
			manifests = append(manifests, version.Objects, version.Hooks)
		}
		for _, manifest := range manifests {
			for ref, object := range manifest {
				names = append(names, ref.Kind, object.APIVersion)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// For returns a Redactor that also knows the secrets of a unit.
func (r *Redactor) For(unit *evidence.Unit) *Redactor {
	if known := r.byUnit[unit.Key()]; known != nil {
		return known
	}
	wider := &Redactor{shared: r.shared, unit: unit, searched: map[string]bool{}, secretVariables: map[string]bool{}}
	wider.collect(unit)
	wider.follow(unit)
	wider.collectUnused(unit.Inputs)
	if unit.ID != "" {
		r.byUnit[unit.Key()] = wider
	}
	return wider
}

// Untraced lists the units of which less, or more, may be shown once it is known where their secrets went.
func (r *Redactor) Untraced() []string {
	var ids []string
	for _, each := range r.byUnit {
		if !r.hideValues && (each.untraced == secrecy.Sensitive && each.asked || each.untraced != secrecy.Harmless && each.hid) {
			ids = append(ids, each.unit.ID)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// collect gathers what the second net needs: a unit's Secrets, and what is named like a credential.
func (r *Redactor) collect(unit *evidence.Unit) {
	for _, values := range unit.Inputs.Values {
		r.collectNamed(values)
	}
	for _, text := range unit.Inputs.Public {
		r.inObjects.WriteString(text + "\n")
	}
	for leaf, account := range unit.Inputs.Clearances {
		if account == secrecy.KnownHarmless {
			r.cleared.WriteString(leaf.Text + "\n")
		}
	}
	manifests := slices.Clone(unit.Inputs.Rendered)
	for _, version := range unit.History {
		manifests = append(manifests, version.Objects, version.Hooks)
		for ref, object := range version.Objects {
			if !ref.Is("", "Secret") {
				writeLeaves(&r.declared, object.Body)
				r.collectSecretVariables(object.Body)
			}
		}
	}
	seen := map[*evidence.Object]bool{}
	for _, manifest := range manifests {
		for ref, object := range manifest {
			if !seen[object] {
				seen[object] = true
				r.collectObject(ref, object.Body)
			}
		}
	}
	for ref, live := range unit.Live {
		r.collectObject(ref, live.Body)
	}
}

func (r *Redactor) collectObject(ref evidence.Ref, body map[string]any) {
	body = drift.Comparable(ref, body)
	if !ref.Is("", "Secret") {
		r.collectNamed(body)
		writeLeaves(&r.inObjects, body)
		return
	}
	for key, encoded := range nested.Map(body, "data") {
		plain := unbase64(drift.Text(encoded))
		// A region in a Secret must not hide each image that is pulled from there.
		if isHarmless := !credentialName(key) && isName(plain) && strings.Contains(r.declared.String(), plain); !isHarmless {
			r.own.add(drift.Text(encoded))
			r.own.add(plain)
		}
		r.inSecrets.WriteString(plain + "\n")
		r.collectEmbedded(plain)
	}
}

func (r *Redactor) collectSecretVariables(body map[string]any) {
	walk(nil, body, func(path fieldpath.Path, _ any) {
		if name, rest := variableAt(path); len(rest) > 1 && rest[1].Name == "secretKeyRef" {
			r.secretVariables[name] = true
		}
	})
}

// variableAt returns the environment variable that a path leads into, and the path within it.
func variableAt(path fieldpath.Path) (name string, rest fieldpath.Path) {
	for i := 1; i < len(path); i++ {
		if path[i-1].Name == "env" && len(path[i].Keys) > 0 {
			return path[i].Keys[0].Value, path[i+1:]
		}
	}
	return "", nil
}

func writeLeaves(into *strings.Builder, root any) {
	walk(nil, root, func(_ fieldpath.Path, leaf any) { into.WriteString(drift.Text(leaf) + "\n") })
}

func (r *Redactor) collectNamed(root any) {
	walk(nil, root, func(path fieldpath.Path, leaf any) {
		text, ok := secretText(leaf)
		if ok && !r.own.is(text) && isCredential(path, text) {
			r.own.add(text)
		}
		r.collectEmbedded(text)
	})
}

func (r *Redactor) collectEmbedded(text string) {
	if !r.searched[text] {
		r.searched[text] = true
		for _, secret := range embedded(text) {
			r.own.add(secret)
		}
	}
}

// collectUnused takes the strings that no ordinary object shows, since they may be for a Secret that we cannot see.
func (r *Redactor) collectUnused(inputs evidence.Inputs) {
	for _, values := range inputs.Values {
		for text := range nested.Strings(values) {
			if !r.own.is(text) && !r.unused.is(text) && r.distinctive(text) && !strings.Contains(r.inObjects.String(), text) {
				r.unused.add(text)
			}
		}
	}
}

// matches returns the places of the secrets in a text. Another unit's secret is passed over where
// this one is known to have the same text for a reason of its own.
func (r *Redactor) matches(text string) []match {
	found := slices.AppendSeq(slices.Collect(r.tokens.matches(text)), r.own.matches(text))
	for m := range r.stated.matches(text) {
		declares := (isOrdinary(m.secret) || isName(m.secret)) && strings.Contains(r.declared.String(), m.secret)
		if !declares && !strings.Contains(r.cleared.String(), m.secret) {
			found = append(found, m)
		}
	}
	for m := range r.ofReleases.matches(text) {
		if !strings.Contains(r.declared.String(), m.secret) && !strings.Contains(r.cleared.String(), m.secret) {
			found = append(found, m)
		}
	}
	return slices.DeleteFunc(found, func(m match) bool { return strings.Contains(r.names, m.secret) })
}
