// Package env holds environment variables in an ordinary map. The command reads the process's environment once and
// passes the map down, so that two verifications in one process can each have their own variables.
package env

import (
	"cmp"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Vars maps variables' names to their values. An empty value counts as unset.
type Vars map[string]string

// Parse reads NAME=VALUE entries, as os.Environ returns them.
func Parse(entries []string) Vars {
	vars := make(Vars, len(entries))
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok {
			vars[name] = value
		}
	}
	return vars
}

// List returns NAME=VALUE entries for a child process. The result is never nil, because os/exec takes nil to mean
// "inherit this process's environment".
func (v Vars) List() []string {
	entries := make([]string, 0, len(v))
	for _, name := range slices.Sorted(maps.Keys(v)) {
		entries = append(entries, name+"="+v[name])
	}
	return entries
}

// WithPrefix returns the variables whose names start with prefix, with the prefix removed from each name.
func (v Vars) WithPrefix(prefix string) map[string]string {
	found := map[string]string{}
	for name, value := range v {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = value
		}
	}
	return found
}

// Home returns the user's home directory, or "".
func (v Vars) Home() string {
	if runtime.GOOS == "windows" {
		return v["USERPROFILE"]
	}
	return v["HOME"]
}

// CacheHome returns the directory for the user's caches, or "". It is like os.UserCacheDir, but reads these variables
// and not the process's.
func (v Vars) CacheHome() string {
	switch {
	case runtime.GOOS == "windows":
		return cmp.Or(v["LocalAppData"], v["LOCALAPPDATA"])
	case v["XDG_CACHE_HOME"] != "" || v.Home() == "":
		return v["XDG_CACHE_HOME"]
	case runtime.GOOS == "darwin":
		return filepath.Join(v.Home(), "Library", "Caches")
	}
	return filepath.Join(v.Home(), ".cache")
}
