//go:build e2e

package oracle

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/plan"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
	"github.com/rollcall/rollcall/test/lab"
)

// seed is fixed unless SEED says otherwise.
func seed() uint64 {
	n, _ := strconv.ParseUint(os.Getenv("SEED"), 10, 64)
	return n
}

// root is a directory in which Terraform runs. It needs no provider but the built-in one.
type root struct {
	*testing.T
	dir     string
	program lab.Program
}

func newRoot(t *testing.T, program lab.Program, files lab.Files) root {
	r := root{T: t, dir: t.TempDir(), program: program}
	lab.Write(t, r.dir, files)
	r.run("init")
	return r
}

func (r root) run(args ...string) []byte {
	r.Helper()
	out, err := r.try(args...)
	lab.Must(r, err)
	return out
}

func (r root) try(args ...string) ([]byte, error) {
	r.Helper()
	program, err := r.program.Path()
	lab.Must(r, err)
	var stderr bytes.Buffer
	command := exec.CommandContext(r.Context(), program, args...)
	command.Dir, command.Stderr = r.dir, &stderr
	command.Env = []string{"CHECKPOINT_DISABLE=1", "TF_CLI_ARGS=-no-color", "HOME=" + r.dir}
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%.3000s", args, err, &stderr)
	}
	return out, nil
}

func isData(resourceType string) bool { return resourceType == "terraform_data" }

func (r root) plan(args ...string) *plan.Plan {
	r.Helper()
	r.run(append([]string{"plan", "-input=false", "-out=saved.plan"}, args...)...)
	p, err := plan.Read(bytes.NewReader(r.run("show", "-json", "saved.plan")), isData)
	lab.Must(r, err)
	return p
}

func (r root) evaluate(in tfeval.Input) *tfeval.Result {
	r.Helper()
	in.Files, in.Wanted = tree.Disk(r.dir), isData
	if data, err := os.ReadFile(filepath.Join(r.dir, "terraform.tfstate")); err == nil {
		contents, err := tfstate.Read(bytes.NewReader(data))
		lab.Must(r, err)
		in.State = contents.Instances
	}
	result, err := tfeval.Evaluate(r.Context(), in)
	lab.Must(r, err)
	return result
}

// contradiction returns how Terraform's value disproves a part of ours, or "".
func contradiction(ours, theirs value.Value) string {
	var ok bool
	switch {
	case !theirs.ShapeKnown():
		ok = !ours.ShapeKnown()
	case ours.IsSequence():
		ok = theirs.IsSequence() && ours.Len() == theirs.Len()
		for i := 0; ok && i < ours.Len(); i++ {
			ok = contradiction(ours.Item(i), theirs.Item(i)) == ""
		}
	case ours.IsMapping() || ours.Len() > 0:
		ok = theirs.IsMapping() && (!ours.IsMapping() || ours.Len() == theirs.Len())
		for _, key := range ours.Keys() {
			a, _ := ours.Field(key)
			b, found := theirs.Field(key)
			ok = ok && found && contradiction(a, b) == ""
		}
	case ours.Known() && ours.Type() == cty.Number && theirs.Type() == cty.Number:
		// A plan stores -0 as 0.
		ok = ours.Cty().Equals(theirs.Cty()).True() || ours.Go() == theirs.Go()
	case ours.Known() && ours.TypeUncertainty()&value.MaybeString != 0:
		a, _ := ours.Text()
		b, _ := theirs.Text()
		ok = a == b
	case ours.Known():
		ok = reflect.DeepEqual(ours.Go(), theirs.Go())
	case ours.Type() == cty.String && ours.NotNull():
		text, isText := theirs.Go().(string)
		ok = isText && value.Matches(value.Literals(ours.Spans()), text)
	default:
		ok = true
	}
	if ok {
		return ""
	}
	return fmt.Sprintf("we have %#v %q, Terraform has %#v", ours.Go(), value.Literals(ours.Spans()), theirs.Go())
}
