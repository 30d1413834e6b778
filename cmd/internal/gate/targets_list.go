package gate

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/evidence"
)

// topFile is the path in the repository of the file that Gate.TopTargets reads.
const topFile = ".rollcall.yaml"

// list is the list of targets on a branch.
type list struct {
	// targets are those at the branch's tip.
	targets []Settings
	base    Base
	file    string
	parse   func(data []byte) ([]Settings, error)
	// versions holds the targets of each earlier text of the file that has been parsed.
	versions map[string][]Settings
}

// readList returns the targets that share the gate of a run with a name, which may be empty. There are none if the gate is that of a
// single root. A file that cannot be read lists none, and is reported when the root's settings are read.
func (g *Gate) readList(base Base, name string) (own list, err error) {
	read := func(file string, parse func([]byte) ([]Settings, error)) (found list, err error) {
		found = list{base: base, file: file, parse: parse, versions: map[string][]Settings{}}
		if parse != nil {
			data, _, _ := base.Config(file)
			found.targets, err = parse(data)
		}
		return found, err
	}
	if own, err = read(g.Settings.ConfigFile, g.Targets); err != nil || len(own.targets) > 0 || name != "" {
		return own, err
	}
	top, _ := read(base.FromTop(topFile), g.TopTargets) // the runs that use this file report what is wrong with it
	for i := range top.targets {
		target := &top.targets[i]
		target.Dir, target.Policy.ReportOnly = base.FromTop(target.Dir), target.Policy.ReportOnly || g.Settings.Policy.ReportOnly
	}
	return top, nil
}

// markRedefinition counts the list as a changed file of the commit that gave a target another root, state, cluster or inputs. A
// verification from before that commit was of something else.
func (l list) markRedefinition(target Settings, deployment *evidence.BranchDeployment) error {
	if deployment.Settled == nil || len(deployment.Since) == 0 {
		return nil
	}
	verified, _, err := l.subjectAt(deployment.Settled.Commit.SHA, target.Policy.Name)
	// A root that was verified under this name before it was listed keeps its result.
	if err != nil || verified == "" || verified == target.Subject {
		return err
	}
	for i, commit := range slices.Backward(deployment.Since) {
		subject, file, err := l.subjectAt(commit.SHA, target.Policy.Name)
		if err != nil || subject != verified {
			deployment.Since[i].Watched = append(slices.Clip(commit.Watched), file)
			return err
		}
	}
	return nil
}

// subjectAt returns a target's Subject at a commit, or "" if it was not listed then. It also returns the list's path in the repository.
func (l list) subjectAt(commit, name string) (subject, file string, err error) {
	data, file, err := l.base.ConfigAt(commit, l.file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", file, err
	}
	targets, isParsed := l.versions[string(data)]
	if !isParsed {
		targets, _ = l.parse(data) // a file that could not be used lists nothing
		l.versions[string(data)] = targets
	}
	if at := slices.IndexFunc(targets, func(t Settings) bool { return strings.EqualFold(t.Policy.Name, name) }); at >= 0 {
		subject = targets[at].Subject
	}
	return subject, file, nil
}
