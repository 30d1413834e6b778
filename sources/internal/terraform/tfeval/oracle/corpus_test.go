package oracle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/rollcall/rollcall/internal/env"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources/internal/fetch"
	"github.com/rollcall/rollcall/sources/internal/git"
	"github.com/rollcall/rollcall/sources/internal/terraform/modules"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfcli"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/desired"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// tally counts over the roots that have inputs.
type tally struct {
	// modules counts the calls of remote modules that were fetched, and unfetched those that were not.
	modules, unfetched int
	releases, gaps     int
	// arguments leaves out those that are null. needState counts those that only a resource
	// or another Terragrunt unit's output keeps unknown.
	arguments, known, needState int
	leaves, unknownPaths        int
}

// minEvaluated is the share of the releases' arguments that must be known, or unknown only for lack of state.
const minEvaluated = 0.98

// TestCorpus evaluates every directory of every repository in the folder REPOSITORIES. It measures
// the roots that have a corpus.tfvars, with their corpus.tfstate if any. It fetches their remote modules
// as the command does, with this process's variables and no cache.
func TestCorpus(t *testing.T) {
	folder := os.Getenv("REPOSITORIES")
	if folder == "" {
		t.Skip("set REPOSITORIES to a folder of Terraform repositories")
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		t.Fatal(err)
	}
	vars, downloads := env.Parse(os.Environ()), &git.Downloads{}
	defer downloads.Close()
	loader := &modules.Loader{Access: modules.Access{
		Client: fetch.New(httpx.Network{}, vars, "", func(string) {}), Git: downloads, CLI: tfcli.Load(vars), LoadAWS: config.LoadDefaultConfig,
	}}
	var total tally
	for _, entry := range entries {
		repository := filepath.Join(folder, entry.Name())
		var own tally
		dirs := moduleDirs(t, repository)
		for _, dir := range dirs {
			in := inputFor(t, repository, dir)
			if in.VarFiles != nil {
				in.Modules = loader
				result := evaluateInTime(t, in)
				own.add(t, result)
				total.add(nil, result)
			}
			in.Wanted = func(string) bool { return true }
			evaluateInTime(t, in)
		}
		t.Logf("%s: %d directories, %+v", entry.Name(), len(dirs), own)
	}
	if total.arguments == 0 {
		t.Fatal("no root with a corpus.tfvars has a release")
	}
	t.Logf("total: %+v; %.1f%% of arguments are known", total, 100*float64(total.known)/float64(total.arguments))
	if share := float64(total.known+total.needState) / float64(total.arguments); share < minEvaluated || total.unfetched > 0 {
		t.Errorf("%.1f%% of arguments are known or need only state, and %d modules could not be fetched", 100*share, total.unfetched)
	}
}

func moduleDirs(t *testing.T, repository string) []string {
	dirs := map[string]bool{}
	err := tree.Walk(tree.Disk(repository), ".", func(name string, entry tree.Entry) error {
		if entry.Dir && strings.HasPrefix(entry.Name, ".") {
			return fs.SkipDir
		}
		if tfconfig.IsSource(name) || entry.Name == "terragrunt.hcl" {
			dirs[path.Dir(name)] = true
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(maps.Keys(dirs))
}

func inputFor(t *testing.T, repository, dir string) tfeval.Input {
	in := tfeval.Input{
		Files: tree.Disk(repository), Dir: dir, Workspace: "default",
	}
	if tree.Exists(in.Files, path.Join(dir, "corpus.tfvars")) {
		in.VarFiles = []tfeval.VarFile{{Name: "corpus.tfvars"}}
	}
	if data, err := in.Files.Read(path.Join(dir, "corpus.tfstate")); err == nil {
		contents, err := tfstate.Read(bytes.NewReader(data))
		if in.State = contents.Instances; err != nil {
			t.Fatal(err)
		}
	}
	return in
}

// evaluateInTime fails for a hang or an internal error. A directory may rightly be refused.
func evaluateInTime(t *testing.T, in tfeval.Input) *tfeval.Result {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	start := time.Now()
	result, err := tfeval.Evaluate(ctx, in)
	switch {
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, tfeval.ErrInternal):
		t.Errorf("%s: %v", in.Dir, err)
	case err != nil && in.Modules != nil:
		t.Errorf("%s: %v", in.Dir, err)
	case err != nil:
		t.Logf("%s is refused: %v", in.Dir, err)
	case in.Modules != nil:
		t.Logf("%s took %v", in.Dir, time.Since(start).Round(time.Millisecond))
	}
	return cmp.Or(result, &tfeval.Result{})
}

// add counts a result. It logs what is unknown for another cause than state, unless t is nil.
func (c *tally) add(t *testing.T, result *tfeval.Result) {
	report := func(what string, problem any) {
		if t != nil {
			t.Logf("  %s: %v", what, problem)
		}
	}
	c.modules += len(result.Remote)
	for _, gap := range result.Gaps {
		c.gaps++
		if gap.Unknown.Reasons[0].Cause == value.Module {
			c.unfetched++
		}
		report(gap.Address, gap.Unknown.Reasons)
	}
	for _, resource := range result.Resources {
		c.releases++
		for name, argument := range resource.Arguments {
			if argument.Value.IsNull() || argument.Value.IsSequence() && argument.Value.Len() == 0 {
				continue
			}
			c.arguments++
			unknown := argument.Value.Unknown()
			switch {
			case unknown == nil:
				c.known++
			case slices.ContainsFunc(unknown.Reasons, func(r value.Reason) bool { return r.Cause != value.Resource && r.Cause != value.Dependency }):
				report(resource.Address+"."+name, fmt.Sprint(unknown.Reasons, " at ", unknown.Reasons[0].At))
			default:
				c.needState++
			}
		}
		spec := desired.New(resource)
		c.leaves += len(spec.Leaves())
		c.unknownPaths += len(spec.Unknown)
		if spec.Problem != nil {
			report(resource.Address, spec.Problem)
		} else if len(spec.Unknown) > 0 && len(spec.Unknown[0].Path) == 0 && !spec.Unknown[0].Open {
			report(resource.Address+" has no known values", spec.Unknown[0].Unknown.Reasons)
		}
	}
}
