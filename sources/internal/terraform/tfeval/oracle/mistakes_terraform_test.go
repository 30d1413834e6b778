//go:build e2e

package oracle

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/test/lab"
)

// refusal returns why Terraform does not get as far as a plan of some files, or nil.
func (r root) refusal(c mistakeCase) error {
	lab.Write(r, r.dir, lab.Files(c.files()))
	if _, err := r.try("init"); err != nil {
		return err
	}
	_, err := r.try("plan", "-input=false")
	return err
}

func TestMistakesAgainstTerraform(t *testing.T) {
	for _, c := range mistakeCases {
		r := root{T: t, dir: t.TempDir(), program: lab.Terraform}
		if err := r.refusal(c); (err != nil) != (c.want != "") {
			t.Errorf("%s: we expect %q, and Terraform ends with %v", c.name, c.want, err)
		}
	}
}

func TestPreventDestroyAgainstTerraform(t *testing.T) {
	const protect = "; lifecycle { prevent_destroy = true }"
	const keys, one = `for_each = toset(["a", "b"])`, "count = 1"
	r := newRoot(t, lab.Terraform, lab.Files(mistakeCase{root: using(keys+protect) + calling(one), module: using(one + protect)}.files()))
	r.run("apply", "-auto-approve")
	data, err := os.ReadFile(filepath.Join(r.dir, "terraform.tfstate"))
	lab.Must(t, err)
	state, err := tfstate.Read(bytes.NewReader(data))
	lab.Must(t, err)
	const moved = `moved {; from = terraform_data.a["b"]; to = terraform_data.a["c"];};`
	for _, c := range []mistakeCase{
		{name: "no change", root: using(keys+protect) + calling(one), module: using(one + protect)},
		{name: "a key goes", root: using(`for_each = toset(["a"])`+protect) + calling(one), module: using(one + protect)},
		{name: "a key moves", root: moved + using(`for_each = toset(["a", "c"])`+protect) + calling(one), module: using(one + protect)},
		{name: "a count of zero", root: using(keys+protect) + calling(one), module: using("count = 0" + protect)},
		{name: "a count goes", root: using(keys+protect) + calling(one), module: using(protect)},
		{name: "a module's count of zero", root: using(keys+protect) + calling("count = 0"), module: using(one + protect)},
		{name: "a module's count goes", root: using(keys+protect) + calling(""), module: using(one + protect)},
		{name: "the block goes", root: calling(one), module: using(one + protect)},
		{name: "the module goes", root: using(keys + protect), module: using(one + protect)},
	} {
		got := mistakesIn(t, tfeval.Input{Files: c.files(), State: state.Instances})
		if err := r.refusal(c); (err != nil) != (got != "") {
			t.Errorf("%s: we find %q, and Terraform ends with %v", c.name, got, err)
		}
	}
}
