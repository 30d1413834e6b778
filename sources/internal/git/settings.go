package git

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	format "github.com/go-git/go-git/v5/plumbing/format/config"
)

// setting is one line of git's configuration. Its section and key are in lower case.
type setting struct{ section, subsection, key, value string }

// settings is git's configuration with its includes, which go-git does not follow and in which
// actions/checkout keeps its credential.
type settings []setting

const maxIncludes = 10

func readSettings(gitDir string, files ...string) settings {
	global := os.Getenv("GIT_CONFIG_GLOBAL")
	if home, err := os.UserHomeDir(); global == "" && err == nil {
		global = filepath.Join(home, ".gitconfig")
	}
	var all settings
	for _, file := range append([]string{global}, files...) {
		all = append(all, readFile(file, gitDir, maxIncludes)...)
	}
	return all
}

func readFile(file, gitDir string, room int) settings {
	data, err := os.ReadFile(file)
	parsed := format.New()
	if err != nil || room == 0 || format.NewDecoder(bytes.NewReader(data)).Decode(parsed) != nil {
		return nil
	}
	var all settings
	add := func(section, subsection string, options format.Options) {
		for _, option := range options {
			s := setting{strings.ToLower(section), subsection, strings.ToLower(option.Key), option.Value}
			if s.key == "path" && (s.section == "include" || s.section == "includeif" && inGitDir(subsection, gitDir)) {
				all = append(all, readFile(relativeTo(filepath.Dir(file), expandHome(s.value)), gitDir, room-1)...)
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

func expandHome(name string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") {
		return home + name[1:]
	}
	return name
}

func inGitDir(condition, gitDir string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	if pattern = expandHome(pattern); strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	resolved, _ := filepath.EvalSymlinks(gitDir)
	for _, dir := range []string{gitDir, resolved} {
		if matched, _ := doublestar.Match(filepath.ToSlash(pattern), filepath.ToSlash(dir)); matched && dir != "" {
			return strings.HasPrefix(kind, "gitdir")
		}
	}
	return false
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
