// Package redact decides which values a report may show. New returns a Redactor for a whole report, Redactor.For extends
// it with the secrets of one unit, and show.go has the methods that decide about a value or mask a text.
//
// There are two defences. The first tracks where a value came from: flow.go compares a unit's objects with masked renders,
// in which placeholders replace the secret inputs, and treats whatever differs as secret. The second searches for the text
// of known secrets (matcher.go), and for values whose name or form suggests a credential (names.go and embedded.go).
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

// Options holds the settings for redaction that are not part of the evidence.
type Options struct {
	// HideValues treats every value as a secret.
	HideValues bool
	// Tokens are the credentials that rollcall itself uses.
	Tokens []string
}

// shared is what the redactors of one report have in common.
type shared struct {
	hideValues bool
	// tokens holds the credentials that rollcall itself uses.
	tokens matcher
	// markedSensitive holds the strings that the configuration or state marks as sensitive, apart from Helm values files.
	markedSensitive matcher
	// releaseSecrets holds the sensitive strings in the Helm values of all releases.
	releaseSecrets matcher
	// nameList holds the names that reports print anyway, and names is the same list as one string. These are never masked,
	// although a user name in a Secret often equals one of them.
	names    haystack
	nameList []string
	byUnit   map[evidence.UnitKey]*Redactor
}

// Redactor knows the secrets of the whole verification and, optionally, those of one unit.
// It is not safe for concurrent use.
type Redactor struct {
	*shared
	// unit is nil in the Redactor that New returns, which is for findings that are not about a unit.
	unit *evidence.Unit
	flow
	// unitSecrets holds the unit's secrets.
	unitSecrets matcher
	// onlyInValues holds the strings that are in the unit's input values but in no object other than a Secret. They are masked
	// in text from other systems.
	onlyInValues matcher
	// inSecrets is the text of the unit's Secrets, and inObjects is the text of its other objects.
	inSecrets, inObjects haystack
	// inManifests is the part of inObjects that comes from the unit's deployed manifests.
	inManifests haystack
	// knownHarmless is the text of the values that the configuration shows not to be sensitive.
	knownHarmless haystack
	// secretVariables names the environment variables that the unit takes from a Secret.
	secretVariables map[string]bool
	// searched holds the texts that have already been searched for embedded credentials.
	searched map[string]bool
	// wasConsulted means that the Redactor has judged a value, or a text from another system. hidSomething means that it
	// has hidden something. Untraced uses both.
	wasConsulted, hidSomething bool
}

// New collects the secrets that could reach any finding.
func New(ev *evidence.Evidence, options Options) *Redactor {
	units := ev.AllUnits()
	s := &shared{hideValues: options.HideValues, nameList: namesIn(ev, units), byUnit: map[evidence.UnitKey]*Redactor{}}
	s.names.addLine(strings.Join(s.nameList, "\n"))
	for _, token := range slices.Concat(ev.Tokens, options.Tokens) {
		s.tokens.add(token)
	}
	for _, secret := range slices.Concat(ev.State.Secrets, ev.Configuration.Secrets) {
		if !isCommonWord(secret) {
			s.markedSensitive.add(secret)
		}
	}
	for _, unit := range units {
		s.addSensitive(unit.Inputs)
	}
	return &Redactor{shared: s}
}

// addSensitive adds a release's sensitive values to releaseSecrets, so that they are recognised even if someone has pasted
// them into another release.
func (s *shared) addSensitive(inputs evidence.Inputs) {
	if len(inputs.Sensitive) == 0 {
		return
	}
	inputs.Replace(inputs.InState, func(secret any, _ secrecy.Level) any {
		text, _ := secret.(string)
		// State marks a whole values file if any part of it is sensitive. Without the configuration to tell the parts
		// apart, a value that looks ordinary is taken to be marked only because it shares a file with a secret.
		onlyBesideSecret := inputs.Clearances == nil && isOrdinary(text)
		if !isCommonWord(text) && !onlyBesideSecret {
			s.releaseSecrets.add(text)
		}
		return secret
	})
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z][a-z]{0,15}\.?$`)
	// joinedName matches a region, a port, or two lower-case words such as orders-db. Three words may be a passphrase.
	joinedName = regexp.MustCompile(`^[a-z]{2}(-[a-z]{1,12}){1,2}-\d[a-z]?$|^\d{4,5}$|^[a-z]{1,12}[-_][a-z]{1,12}$`)
	// address matches a host, an image or a URL without a login or a query.
	address = regexp.MustCompile(`^([a-z]+://)?[a-z0-9-]+([./:][a-z0-9_-]+)+/?$`)
)

// isCommonWord reports whether a text is so short or plain that it could occur anywhere, such as "error".
func isCommonWord(text string) bool {
	return len(text) < minSecretLength || len(text) < 2*minSecretLength && plainWord.MatchString(text)
}

// isOrdinary reports whether a text looks like a name, and not like something made to be hard to guess.
func isOrdinary(text string) bool { return plainWord.MatchString(text) || address.MatchString(text) }

// isName reports whether a text looks like something that is often stored next to a password: a user, a database, a region
// or a port.
func isName(text string) bool { return plainWord.MatchString(text) || joinedName.MatchString(text) }

// namesIn returns the names that reports print anyway, such as those of the branch, clusters, units, objects and kinds.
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
		// Helm values may hold whole objects, whose kinds and API versions must not be taken for secrets.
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
	known := r.byUnit[unit.Key()]
	if known != nil {
		return known
	}
	forUnit := &Redactor{shared: r.shared, unit: unit, searched: map[string]bool{}, secretVariables: map[string]bool{}}
	forUnit.collect(unit)
	forUnit.traceSecrets(unit)
	forUnit.collectOnlyInValues(unit.Inputs)
	if unit.ID != "" {
		r.byUnit[unit.Key()] = forUnit
	}
	return forUnit
}

// Untraced lists the units that have no masked renders yet, and for which masked renders could change what the report
// shows.
func (r *Redactor) Untraced() []string {
	var ids []string
	for _, each := range r.byUnit {
		mayShowTooMuch := each.untraced == secrecy.Sensitive && each.wasConsulted
		mayHideTooMuch := each.untraced != secrecy.Harmless && each.hidSomething
		if !r.hideValues && (mayShowTooMuch || mayHideTooMuch) {
			ids = append(ids, each.unit.ID)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// collect gathers the secrets that are recognised by their text: the data of a unit's Secrets, and the values that are
// named like credentials. It also gathers the text of the unit's other objects.
func (r *Redactor) collect(unit *evidence.Unit) {
	for _, values := range unit.Inputs.Values {
		r.collectNamed(values)
	}
	for _, text := range unit.Inputs.Public {
		r.inObjects.addLine(text)
	}
	for leaf, clearance := range unit.Inputs.Clearances {
		if clearance == secrecy.KnownHarmless {
			r.knownHarmless.addLine(leaf.Text)
		}
	}
	manifests := slices.Clone(unit.Inputs.Rendered)
	for _, version := range unit.History {
		manifests = append(manifests, version.Objects, version.Hooks)
		for ref, object := range version.Objects {
			if !ref.Is("", "Secret") {
				writeLeaves(&r.inManifests, object.Body)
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
		// A name in a Secret is not secret if the manifests also use it elsewhere. For example, a region in a Secret must
		// not hide every image that is pulled from that region.
		isHarmless := !credentialName(key) && isName(plain) && r.inManifests.contains(plain)
		if !isHarmless {
			r.unitSecrets.add(drift.Text(encoded))
			r.unitSecrets.add(plain)
		}
		r.inSecrets.addLine(plain)
		r.collectEmbedded(plain)
	}
}

func (r *Redactor) collectSecretVariables(body map[string]any) {
	walk(nil, body, func(path fieldpath.Path, _ any) {
		name, rest := variableAt(path)
		if len(rest) > 1 && rest[1].Name == "secretKeyRef" {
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

func writeLeaves(into *haystack, root any) {
	walk(nil, root, func(_ fieldpath.Path, leaf any) { into.addLine(drift.Text(leaf)) })
}

// collectNamed adds the values that are named like credentials, and the credentials that are embedded in any string.
func (r *Redactor) collectNamed(root any) {
	walk(nil, root, func(path fieldpath.Path, leaf any) {
		text, ok := secretText(leaf)
		if ok && !r.unitSecrets.is(text) && isCredential(path, text) {
			r.unitSecrets.add(text)
		}
		r.collectEmbedded(text)
	})
}

func (r *Redactor) collectEmbedded(text string) {
	if !r.searched[text] {
		r.searched[text] = true
		for _, secret := range embeddedCredentials(text) {
			r.unitSecrets.add(secret)
		}
	}
}

// collectOnlyInValues fills r.onlyInValues. A string that no ordinary object shows may be meant for a Secret that rollcall
// cannot see.
func (r *Redactor) collectOnlyInValues(inputs evidence.Inputs) {
	for _, values := range inputs.Values {
		for text := range nested.Strings(values) {
			if !r.unitSecrets.is(text) && !r.onlyInValues.is(text) && r.distinctive(text) && !r.inObjects.contains(text) {
				r.onlyInValues.add(text)
			}
		}
	}
}

// matches returns the positions of the secrets in a text. It skips a secret from elsewhere in the configuration if this
// unit is known to use the same text openly, and any secret that is part of a name which reports print anyway.
func (r *Redactor) matches(text string) []match {
	found := slices.AppendSeq(slices.Collect(r.tokens.matches(text)), r.unitSecrets.matches(text))
	for m := range r.markedSensitive.matches(text) {
		isUsedOpenly := (isOrdinary(m.secret) || isName(m.secret)) && r.inManifests.contains(m.secret)
		if !isUsedOpenly && !r.knownHarmless.contains(m.secret) {
			found = append(found, m)
		}
	}
	for m := range r.releaseSecrets.matches(text) {
		if !r.inManifests.contains(m.secret) && !r.knownHarmless.contains(m.secret) {
			found = append(found, m)
		}
	}
	return slices.DeleteFunc(found, func(m match) bool { return r.names.contains(m.secret) })
}
