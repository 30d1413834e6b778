package git

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	format "github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// setting is one line of git's configuration. Its section and key are in lower case.
type setting struct{ section, subsection, key, value string }

// settings is git's configuration, including the files that it includes. go-git does not follow includes, and
// actions/checkout keeps its credential in an included file.
type settings []setting

// maxIncludes limits how deeply includes may be nested.
const maxIncludes = 10

// settingsReader reads configuration files and follows their includes. It needs gitDir for includeIf conditions, and
// home for paths that start with ~.
type settingsReader struct{ gitDir, home string }

// readSettings reads the configuration in git's order: the system's file, the user's, the repository's, and then
// environment variables. local is the repository's file. gitDir and local are empty outside a repository.
func readSettings(gitDir, local string, vars env.Vars) settings {
	r := settingsReader{gitDir: gitDir, home: vars.Home()}
	var files []string
	skipped, _ := strconv.ParseBool(vars["GIT_CONFIG_NOSYSTEM"])
	if !skipped {
		files = append(files, cmp.Or(vars["GIT_CONFIG_SYSTEM"], "/etc/gitconfig"))
	}
	global := vars["GIT_CONFIG_GLOBAL"]
	if global != "" {
		files = append(files, global)
	} else if r.home != "" {
		files = append(files,
			filepath.Join(cmp.Or(vars["XDG_CONFIG_HOME"], filepath.Join(r.home, ".config")), "git", "config"),
			filepath.Join(r.home, ".gitconfig"))
	}
	var all settings
	for _, file := range append(files, local) {
		all = append(all, r.read(file, maxIncludes)...)
	}
	return append(all, settingsInVariables(vars)...)
}

// settingsInVariables reads the settings in GIT_CONFIG_KEY_n and GIT_CONFIG_VALUE_n. Each key is
// SECTION[.SUBSECTION].KEY.
func settingsInVariables(vars env.Vars) settings {
	var all settings
	count, _ := strconv.Atoi(vars["GIT_CONFIG_COUNT"]) // it is usually not set
	for i := range min(count, len(vars)) {
		section, rest, _ := strings.Cut(vars["GIT_CONFIG_KEY_"+strconv.Itoa(i)], ".")
		dot := strings.LastIndex(rest, ".")
		all = append(all, setting{
			section: strings.ToLower(section), subsection: rest[:max(dot, 0)], key: strings.ToLower(rest[dot+1:]),
			value: vars["GIT_CONFIG_VALUE_"+strconv.Itoa(i)],
		})
	}
	return all
}

func (r settingsReader) read(file string, depthLeft int) settings {
	data, err := os.ReadFile(file)
	parsed := format.New()
	if err != nil || depthLeft == 0 || format.NewDecoder(bytes.NewReader(data)).Decode(parsed) != nil {
		return nil
	}
	var all settings
	add := func(section, subsection string, options format.Options) {
		for _, option := range options {
			s := setting{strings.ToLower(section), subsection, strings.ToLower(option.Key), option.Value}
			included := s.section == "include" || s.section == "includeif" && r.inGitDir(subsection)
			if s.key == "path" && included {
				all = append(all, r.read(relativeTo(filepath.Dir(file), tree.ExpandHome(s.value, r.home)), depthLeft-1)...)
			}
			all = append(all, s)
		}
	}
	for _, section := range parsed.Sections {
		add(section.Name, "", section.Options)
		for _, subsection := range section.Subsections {
			add(section.Name, subsection.Name, subsection.Options)
		}
	}
	return all
}

// inGitDir reports whether an includeIf condition such as gitdir:~/work/ matches the repository. Other kinds of
// condition never match.
func (r settingsReader) inGitDir(condition string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	pattern = tree.ExpandHome(pattern, r.home)
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	resolved, _ := filepath.EvalSymlinks(r.gitDir)
	for _, dir := range []string{r.gitDir, resolved} {
		matched, _ := doublestar.Match(filepath.ToSlash(pattern), filepath.ToSlash(dir))
		if matched && dir != "" {
			return strings.HasPrefix(kind, "gitdir")
		}
	}
	return false
}

// last returns the last value of a key, which is the one that git uses, or "".
func (all settings) last(section, key string) (value string) {
	for _, s := range all {
		if s.section == section && s.subsection == "" && s.key == key {
			value = s.value
		}
	}
	return value
}

// insteadOf finds the longest url.*.insteadOf rule that matches an address. The rewritten address is replacement +
// rest. If no rule matches, replacement is empty and rest is the whole address.
func (all settings) insteadOf(address string) (replacement, rest string) {
	var best setting
	for _, s := range all {
		if s.section == "url" && s.key == "insteadof" && strings.HasPrefix(address, s.value) && len(s.value) > len(best.value) {
			best = s
		}
	}
	return best.subsection, strings.TrimPrefix(address, best.value)
}

// authorization returns the value of the Authorization header that http.*.extraheader sets for an address, or "".
func (all settings) authorization(address string) string {
	found := ""
	for _, s := range all {
		name, value, _ := strings.Cut(s.value, ":")
		covers := s.subsection == "" || strings.HasPrefix(address+"/", strings.TrimSuffix(s.subsection, "/")+"/")
		if s.section == "http" && s.key == "extraheader" && covers && strings.EqualFold(name, "authorization") {
			found = strings.TrimSpace(value)
		}
	}
	return found
}
