// Package env holds environment variables as a value. The command takes them once from the
// process and passes them down, so that two verifications in one process can have their own.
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

// List returns NAME=VALUE entries for a child process. It is never nil, which to os/exec would
// mean this process's own environment.
func (v Vars) List() []string {
	entries := make([]string, 0, len(v))
	for _, name := range slices.Sorted(maps.Keys(v)) {
		entries = append(entries, name+"="+v[name])
	}
	return entries
}

// WithPrefix returns the variables whose names start with prefix, by the rest of their names.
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

// CacheHome returns the directory for the user's caches, or "". It is os.UserCacheDir for these variables.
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
