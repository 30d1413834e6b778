package git

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	format "github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/rollcall/rollcall/internal/env"
)

// setting is one line of git's configuration. Its section and key are in lower case.
type setting struct{ section, subsection, key, value string }

// settings is git's configuration with its includes, which go-git does not follow and in which
// actions/checkout keeps its credential.
type settings []setting

const maxIncludes = 10

// settingsReader follows includes, whose conditions and paths depend on these two directories.
type settingsReader struct{ gitDir, home string }

// readSettings reads the user's configuration, and then the repository's.
func readSettings(gitDir, local string, vars env.Vars) settings {
	r := settingsReader{gitDir: gitDir, home: vars.Home()}
	global := vars["GIT_CONFIG_GLOBAL"]
	if global == "" && r.home != "" {
		global = filepath.Join(r.home, ".gitconfig")
	}
	return append(r.read(global, maxIncludes), r.read(local, maxIncludes)...)
}

func (r settingsReader) read(file string, room int) settings {
	data, err := os.ReadFile(file)
	parsed := format.New()
	if err != nil || room == 0 || format.NewDecoder(bytes.NewReader(data)).Decode(parsed) != nil {
		return nil
	}
	var all settings
	add := func(section, subsection string, options format.Options) {
		for _, option := range options {
			s := setting{strings.ToLower(section), subsection, strings.ToLower(option.Key), option.Value}
			included := s.section == "include" || s.section == "includeif" && r.inGitDir(subsection)
			if s.key == "path" && included {
				all = append(all, r.read(relativeTo(filepath.Dir(file), r.expandHome(s.value)), room-1)...)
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

func (r settingsReader) expandHome(name string) string {
	if r.home != "" && strings.HasPrefix(name, "~/") {
		return r.home + name[1:]
	}
	return name
}

func (r settingsReader) inGitDir(condition string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	pattern = r.expandHome(pattern)
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	resolved, _ := filepath.EvalSymlinks(r.gitDir)
	for _, dir := range []string{r.gitDir, resolved} {
		if matched, _ := doublestar.Match(filepath.ToSlash(pattern), filepath.ToSlash(dir)); matched && dir != "" {
			return strings.HasPrefix(kind, "gitdir")
		}
	}
	return false
}

// last returns the value that a key ends up with, or "".
func (all settings) last(section, key string) (value string) {
	for _, s := range all {
		if s.section == section && s.subsection == "" && s.key == key {
			value = s.value
		}
	}
	return value
}

// rewrite applies the longest url.*.insteadOf that fits.
func (all settings) rewrite(address string) string {
	var best setting
	for _, s := range all {
		if s.section == "url" && s.key == "insteadof" && strings.HasPrefix(address, s.value) && len(s.value) > len(best.value) {
			best = s
		}
	}
	return best.subsection + strings.TrimPrefix(address, best.value)
}

// authorization returns the header that http.*.extraheader holds for an address.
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
