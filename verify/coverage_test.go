package verify_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/verify"
)

// The tables are in many packages, whose tests run in separate processes, so this reads their source.
func TestEveryCodeHasARow(t *testing.T) {
	expected := map[string]bool{}
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			expected[expectedCode(node)] = true
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range verify.Codes() {
		if !expected[code] {
			t.Errorf("no table test expects the code %s", code)
		}
	}
}

// expectedCode returns the code in a call such as expect.Fail("crash-loop"), or is empty.
func expectedCode(node ast.Node) string {
	call, ok := node.(*ast.CallExpr)
	if !ok || len(call.Args) != 1 {
		return ""
	}
	function, isSelector := call.Fun.(*ast.SelectorExpr)
	argument, isLiteral := call.Args[0].(*ast.BasicLit)
	verdicts := []string{"Pass", "Skipped", "Warn", "Pending", "Fail", "Unknown"}
	if !isSelector || !isLiteral || !slices.Contains(verdicts, function.Sel.Name) {
		return ""
	}
	if pkg, ok := function.X.(*ast.Ident); !ok || pkg.Name != "expect" {
		return ""
	}
	code, _ := strconv.Unquote(argument.Value)
	return code
}
