package tfcompare

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// releases is one module of a registry. Its versions are 0, 1 and so on, and a constraint lists those that
// it allows, newest first.
type releases struct {
	code []string

	mutex  sync.Mutex
	loaded []string
}

func (r *releases) Load(_ context.Context, source tfconfig.RemoteSource, version string) (*tfconfig.RemoteModule, error) {
	allowed := strings.Fields(source.Constraint)
	if version == "" {
		version = allowed[0]
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.loaded = append(r.loaded, version)
	number, _ := strconv.Atoi(version)
	return &tfconfig.RemoteModule{
		Files: tree.Memory{"main.tf": r.code[number]}, Version: version, Pinned: len(allowed) == 1, Range: len(allowed) > 1,
	}, nil
}

func (r *releases) Alternatives(_ context.Context, source tfconfig.RemoteSource) ([]string, bool) {
	return strings.Fields(source.Constraint)[1:], true
}

func TestWhichVersionOfAModuleStateIsJudgedBy(t *testing.T) {
	module := func(tag string, more ...string) string {
		return root(tag, append(more, `variable "in" {}`)...)["infra/main.tf"]
	}
	call := func(allowed, in string) tree.Memory {
		return tree.Memory{"infra/main.tf": fmt.Sprintf("module \"m\" {\n source = \"a/b/c\"\n version = %q\n in = %q\n}\n", allowed, in)}
	}
	const extra = "resource \"helm_release\" \"extra\" {\n name = \"extra\"\n chart = \"app\"\n}"
	suffixed := []string{module(`"${var.in}-0"`), module(`"${var.in}-1"`), module(`"${var.in}-2"`)}
	for name, c := range map[string]struct {
		code    []string
		commits line
		state   string
		// want is the applied version if it is not the newest, and then "agrees", "fails" or "is not proven".
		want string
		// tried, if set, is all the versions that may be downloaded.
		tried string
	}{
		"the newest":                  {code: suffixed, commits: branchOf(call("2 1 0", "a")), state: "a-2", want: "agrees", tried: "[2]"},
		"an older one":                {code: suffixed, commits: branchOf(call("2 1 0", "a")), state: "a-1", want: "1 agrees", tried: "[1 2]"},
		"one that is not allowed":     {code: suffixed, commits: branchOf(call("0", "a"), call("2 1", "a")), state: "a-0", want: "fails"},
		"a range that allows the pin": {code: suffixed, commits: branchOf(call("0", "a"), call("2 1 0", "a")), state: "a-0", want: "0 agrees"},
		"an unapplied input":          {code: suffixed, commits: branchOf(call("2 1 0", "a"), call("2 1 0", "b")), state: "a-1", want: "fails"},
		"a newer one adds a release": {
			code: []string{module("var.in"), module("var.in", extra)}, commits: branchOf(call("1 0", "a")), state: "a", want: "0 agrees",
		},
		"a newer one drops the release": {
			code: []string{module("var.in"), `variable "in" {}`}, commits: branchOf(call("1 0", "a")), state: "a", want: "0 agrees",
		},
		"an older one ignores the input that the commit changed": {
			code: []string{module(`"a"`), module("var.in")}, commits: branchOf(call("1 0", "a"), call("1 0", "b")), state: "a", want: "is not proven",
		},
		"the range's oldest version is like the one that the commit moves away from": {
			code: []string{module("var.in"), module("var.in"), suffixed[2]}, commits: branchOf(call("0", "a"), call("2 1", "a")), state: "a", want: "is not proven",
		},
		"a newer one came out some commits after that move": {
			code:    []string{module("var.in"), module("var.in"), suffixed[2]},
			commits: branchOf(call("0", "a"), call("2 1", "a"), tree.Memory{"README.md": "more"}), state: "a", want: "1 agrees",
		},
		"the newest cannot be parsed": {
			code: []string{module("var.in"), "resource {{"}, commits: branchOf(call("1 0", "a"), call("1 0", "b")), state: "a", want: "0 fails",
		},
		"an older one lacks the input": {
			code: []string{root(`"a"`)["infra/main.tf"], module("var.in")}, commits: branchOf(call("1 0", "b")), state: "a", want: "fails",
		},
		"an older one cannot be evaluated": {
			code: []string{module("uuid()"), module("var.in")}, commits: branchOf(call("1 0", "b")), state: "a", want: "fails",
		},
	} {
		modules, state := &releases{code: c.code}, stateWith(c.state)
		state.Releases[0].Address = "module.m.helm_release.app"
		request := Request{State: state, Selects: func(string, string) bool { return true }, Watches: func(string) bool { return true }}
		request.Commit = strconv.Itoa(len(c.commits) - 1)
		request.Landing = request.Commit
		request.Baseline = c.commits.baselineOf(request.Commit)
		result, err := (&Evaluator{History: c.commits, Input: tfeval.Input{Dir: "infra", Modules: modules}}).Compare(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		var mismatches []evidence.Mismatch
		for _, declared := range result.Releases {
			mismatches = append(mismatches, declared.Mismatches...)
		}
		got := "agrees"
		if slices.ContainsFunc(mismatches, evidence.Mismatch.WillBeApplied) {
			got = "fails"
		} else if len(mismatches) > 0 {
			got = "is not proven"
		}
		for _, older := range result.OlderModules {
			got = older.Applied + " " + got
		}
		tried := fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(modules.loaded))))
		if got != c.want || c.tried != "" && tried != c.tried {
			t.Errorf("%s: got %q after trying %s, want %q", name, got, tried, c.want)
		}
	}
}
