package config

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestTheServiceNamesKeysAndLeavesCommandsAlone(t *testing.T) {
	for sentence, want := range map[string]string{
		"Point --kubeconfig or --context at it (--node-grace).":  "Point `kubeconfig` or `context` at it (`nodeGrace`).",
		"--var-file and --var, or pass --plan.":                  "`varFile` and `var`, or pass `rollcall verify --plan`.",
		"Give the outcome with --apply-result.":                  "Give the outcome with `rollcall record --apply-result`.",
		"Run `kubectl get pods --context a`, or give --context.": "Run `kubectl get pods --context a`, or give `context`.",
		"apps/web--dir was uninstalled with --keep-history.":     "apps/web--dir was uninstalled with --keep-history.",
		"Check --secrets-dir.":                                   "Check --secrets-dir.",
	} {
		if got := ForService().Reword(sentence); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// The service takes a flag in a sentence for rollcall's own. So a sentence must put another program's command in backquotes if it
// has a flag that rollcall has too.
func TestNoSentenceHasAnotherProgramsFlagThatTheServiceWouldReword(t *testing.T) {
	quoted := regexp.MustCompile("`[^`]*`")
	command := regexp.MustCompile(`\b(kubectl|helm|terraform|tofu|terragrunt|aws) [\w /=-]*--[a-z-]+`)
	service, commands := ForService(), 0
	inspect := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				text, _ := strconv.Unquote(literal.Value)
				for _, found := range command.FindAllString(quoted.ReplaceAllString(text, "."), -1) {
					if commands++; service.Reword(found) != found {
						t.Errorf("%s: put %q in backquotes", path, found)
					}
				}
			}
		}
		return nil
	}
	for _, dir := range []string{"verify", "sources", "internal"} {
		if err := filepath.WalkDir(filepath.Join("..", "..", "..", dir), inspect); err != nil {
			t.Fatal(err)
		}
	}
	if commands == 0 {
		t.Error("no command was found in any sentence")
	}
}
