package sources

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/internal/textfile"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/terraform/hcp"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// maxDescendants bounds the later commits that an upload is compared with.
const maxDescendants = 200

// sourceOfUpload ties a run that has no commit to one, by what it uploaded.
func sourceOfUpload(ctx context.Context, workspace workspace, b *branch, run *evidence.TerraformRun) (*evidence.RunSource, error) {
	upload, err := workspace.client.Upload(ctx, run.ConfigurationID)
	if err != nil && !errors.Is(err, hcp.ErrNoUpload) {
		return nil, err
	}
	commits := append([]string{b.Commit}, b.ancestry.Later[:min(len(b.ancestry.Later), maxDescendants)]...)
	if upload == nil {
		return sourceFromMessage(ctx, b, run.Message, commits), nil
	}
	var first *evidence.RunSource
	for _, commit := range commits {
		config, err := b.configAt(ctx, commit)
		if err != nil {
			return nil, err
		}
		root := archiveRoot(b.dir, workspace.WorkingDirectory)
		source, err := compareUpload(upload, config, root)
		if err == nil && len(source.Differing) == 0 {
			uploaded := func(file string) hcp.UploadedFile { return upload[strings.TrimPrefix(file, root+"/")] }
			source.Differing, err = deletedBefore(ctx, b, commit, source.Noted, uploaded)
		}
		if err != nil {
			return nil, err
		}
		if len(source.Differing) == 0 {
			source.Commit, source.Contains = commit, true
			return source, nil
		}
		if first == nil {
			first = source
		}
	}
	return first, nil
}

// deletedBefore returns the extra files that git itself had a few commits earlier. Those were not
// generated: the upload is from before their deletion.
func deletedBefore(
	ctx context.Context, b *branch, commit string, extra []string, uploaded func(string) hcp.UploadedFile,
) (deleted []string, err error) {
	const generations = 30
	repo := b.repo
	extra = slices.DeleteFunc(slices.Clone(extra), isGenerated)
	if len(extra) == 0 {
		return nil, nil
	}
	for range generations {
		if commit, err = repo.Parent(ctx, commit, b.Tip); err != nil || commit == "" {
			return nil, err
		}
		files, err := repo.Snapshot(commit)
		if err != nil {
			return nil, err
		}
		deleted = slices.DeleteFunc(slices.Clone(extra), func(file string) bool { return !uploaded(file).Is(files.Hash(file)) })
		if len(deleted) > 0 {
			return deleted, nil
		}
	}
	return nil, nil
}

var shaInText = regexp.MustCompile(`\b[0-9a-f]{7,40}\b`)

// sourceFromMessage falls back on a SHA in the run's message.
func sourceFromMessage(ctx context.Context, b *branch, message string, commits []string) *evidence.RunSource {
	mentioned := shaInText.FindAllString(message, -1)
	for _, sha := range mentioned {
		at := slices.IndexFunc(commits, func(commit string) bool { return strings.HasPrefix(commit, sha) })
		if at >= 0 {
			return &evidence.RunSource{Proof: evidence.ByMessage, Commit: commits[at], Contains: true}
		}
	}
	if len(mentioned) > 0 {
		if other, err := b.repo.Resolve(ctx, mentioned[0], b.Tip); err == nil {
			return &evidence.RunSource{Proof: evidence.ByMessage, Commit: other}
		}
	}
	return &evidence.RunSource{}
}

// archiveRoot is where in the repository an upload starts: far enough above the Terraform root
// for the workspace's working directory to lead to it.
func archiveRoot(dir, working string) string {
	working = strings.Trim(path.Clean("/"+working), "/")
	if working == "" {
		return dir
	}
	return path.Clean("./" + strings.Trim(strings.TrimSuffix("/"+dir, "/"+working), "/"))
}

func compareUpload(upload hcp.Upload, config *configuration, root string) (*evidence.RunSource, error) {
	source := &evidence.RunSource{Proof: evidence.ByContent}
	rules, _ := config.files.Read(path.Join(root, ".terraformignore"))
	tracked := map[string]bool{}
	err := tree.Walk(config.files, root, func(name string, entry tree.Entry) error {
		file := path.Join(root, name)
		leadsToWatched := slices.ContainsFunc(config.watched.Roots(), func(watched string) bool {
			return strings.HasPrefix(watched, file+"/")
		})
		uploaded, present := upload[name]
		tracked[name] = true
		switch {
		case uploaded.Link, !config.watched.Has(file) && !leadsToWatched:
			return fs.SkipDir
		case entry.Dir, uploaded.Is(config.files.Hash(file)), !present && isIgnored(string(textfile.UTF8(rules)), name):
			// There is nothing to compare, the file matches, or .terraformignore left it out.
		case isGenerated(file):
			source.Noted = append(source.Noted, file)
		default:
			filter := filterOf(config.files, file)
			switch {
			case present && filter.SHA256 == uploaded.SHA256:
				// Git holds a pointer to exactly the content that was uploaded, as Git LFS does.
			case present && filter.Encrypted && filter.Size == uploaded.Size:
				source.Unproven = append(source.Unproven, file)
			default:
				source.Differing = append(source.Differing, file)
			}
		}
		return nil
	})
	for _, watched := range config.watched.Roots() {
		if !(evidence.Paths{root}).Has(watched) {
			source.Unproven = append(source.Unproven, watched)
		}
	}
	// The upload may also have files that git lacks.
	for _, name := range slices.Sorted(maps.Keys(upload)) {
		file := path.Join(root, name)
		inToolDirectory := strings.Contains("/"+name, "/.terraform/") || strings.Contains("/"+name, "/.git/")
		switch {
		case tracked[name] || !config.watched.Has(file) || inToolDirectory:
		case tfconfig.IsSource(name) && config.isModule(path.Dir(file)):
			source.Differing = append(source.Differing, file)
		default:
			source.Noted = append(source.Noted, file)
		}
	}
	return source, err
}

// filterOf is zero for an ordinary file.
func filterOf(files tree.Tree, name string) git.Filtered {
	blob, _ := files.Read(name) // a file that cannot be read then counts as differing
	filter, _ := git.FilterOf(blob)
	return filter
}

// ignored applies .terraformignore, whose patterns match at any depth unless they start with a slash.
func isIgnored(rules, name string) bool {
	excluded := false
	for line := range strings.Lines(".terraform/\n.git/\n" + rules) {
		pattern, negated := strings.CutPrefix(strings.TrimSpace(line), "!")
		if pattern == "" || pattern[0] == '#' {
			continue
		}
		pattern, anchored := strings.CutPrefix(strings.TrimSuffix(pattern, "/"), "/")
		if !anchored {
			pattern = "**/" + pattern
		}
		if doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name) {
			excluded = !negated
		}
	}
	return excluded
}
