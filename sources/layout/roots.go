package layout

import (
	"context"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rollcall/rollcall/sources/internal/terraform/provider"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfstate"
)

const unitFile = "terragrunt.hcl"

// directory is a directory with Terraform or Terragrunt code.
type directory struct {
	dir    string
	isUnit bool
	// result is the code evaluated with no inputs. It is nil if err is set.
	result *tfeval.Result
	err    error
	reach  reach
	// omitted is nil for a root that may deploy to a cluster.
	omitted *Omission
}

func (d *directory) omit(reason Reason) { d.omitted = &Omission{Dir: d.dir, Reason: reason} }

// blocks returns the top-level blocks of one type in the directory's code, and in the modules that it calls.
func (d *directory) blocks(blockType string) (found hclsyntax.Blocks) {
	for _, file := range d.result.Code {
		for _, block := range file.Syntax.Blocks {
			if block.Type == blockType {
				found = append(found, block)
			}
		}
	}
	return found
}

// mentions reports whether the code of the directory, or of a module that it calls, matches a pattern.
func (d *directory) mentions(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(d.result.Code, func(file *tfconfig.File) bool { return pattern.Match(file.Bytes) })
}

// isVerified reports whether rollcall verifies the resources of a type.
func isVerified(resourceType string) bool {
	return tfstate.ReachesCluster(resourceType) || provider.ShapesCluster(resourceType)
}

// input returns the input for evaluating one environment of a directory.
func (f *finder) input(dir string, inputs Inputs) tfeval.Input {
	in := tfeval.Input{Files: f.files, Dir: dir, Cache: f.cache, Wanted: isVerified, Workspace: inputs.TerraformWorkspace}
	for _, name := range inputs.VarFiles {
		in.VarFiles = append(in.VarFiles, tfeval.VarFile{Name: name})
	}
	return in
}

// readDirectories evaluates each directory that has code, in order.
func (f *finder) readDirectories(ctx context.Context) []*directory {
	dirs := map[string]bool{}
	for _, name := range f.names {
		if (tfconfig.IsSource(name) || path.Base(name) == unitFile) && !tfeval.Downloaded(name) {
			dirs[path.Dir(name)] = true
		}
	}
	var all []*directory
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		d := &directory{dir: dir, isUnit: tfeval.IsUnit(f.files, dir)}
		d.result, d.err = tfeval.Evaluate(ctx, f.input(dir, Inputs{}))
		all = append(all, d)
	}
	return all
}

var (
	exampleDir = regexp.MustCompile(`(?i)(^|/)[_.]?(examples?|samples?|fixtures?|testdata|templates?|docs|vendor|node_modules)(/|$)`)
	// testDir may also be the environment named test.
	testDir   = regexp.MustCompile(`(?i)(^|/)(tests?|e2e)(/|$)`)
	moduleDir = regexp.MustCompile(`(?i)(^|[/_-])modules?(/|$)`)
)

// classify omits every directory that is not a root which may deploy to a cluster.
func (f *finder) classify(ctx context.Context, all []*directory) {
	used := usedByOthers(all)
	for _, d := range all {
		block, _ := f.cache.ReadBackend(f.files, d.dir) // d.err has the error
		isApplied := slices.ContainsFunc(f.applies, func(a apply) bool { return a.dir == d.dir && !a.recursive })
		switch {
		case d.isUnit && (used[d.dir] || errors.Is(d.err, tfeval.ErrNoConfiguration)):
			d.omit(Module)
		case isApplied && (block != nil || d.isUnit || !exampleDir.MatchString(d.dir) && !testDir.MatchString(d.dir)):
		case exampleDir.MatchString(d.dir), testDir.MatchString(d.dir) && block == nil && !d.isUnit:
			d.omit(Example)
		// A module for Terragrunt may have a partial backend block, which the unit completes.
		case d.isUnit || d.err == nil && f.stateOf(d, block, Inputs{}).IsKnown():
		case used[d.dir] || moduleDir.MatchString(d.dir), block == nil && d.err == nil && !configuresProvider(d):
			d.omit(Module)
		}
		if d.omitted != nil {
			continue
		}
		if d.err != nil {
			d.omitted = &Omission{Dir: d.dir, Reason: Unreadable, Detail: d.err.Error()}
		} else if d.reach = f.reachOf(ctx, d); d.reach == neverReaches {
			d.omit(NoCluster)
		}
	}
}

// usedByOthers returns the directories that another one calls as a module, or whose terragrunt.hcl a unit below it includes.
func usedByOthers(all []*directory) map[string]bool {
	used := map[string]bool{}
	for _, d := range all {
		if d.result == nil {
			continue
		}
		for _, module := range d.result.Used.Modules {
			used[module] = used[module] || module != d.dir
		}
		for _, name := range d.result.Used.Paths {
			if parent := path.Dir(name); path.Base(name) == unitFile && parent != d.dir && isWithin(d.dir, parent) {
				used[parent] = true
			}
		}
	}
	return used
}

func configuresProvider(d *directory) bool {
	return slices.ContainsFunc(d.blocks("provider"), func(block *hclsyntax.Block) bool { return path.Dir(block.TypeRange.Filename) == d.dir })
}

// isWithin reports whether a path is a directory, or lies in it.
func isWithin(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// reach says whether a root deploys anything that rollcall verifies.
type reach int

const (
	neverReaches reach = iota
	mayReach
	reaches
)

var (
	clusterProvider = regexp.MustCompile(`provider "([\w.-]+/[\w-]+/)?(helm|kubernetes|kubectl|rancher2)"`)
	clusterModule   = regexp.MustCompile(`(?i)helm|kubernetes|k8s|argo-?cd|\beks\b`)
	// The modules of terraform-aws-modules each cover one AWS service, so only the one for EKS makes anything that rollcall verifies.
	awsModule = regexp.MustCompile(`terraform-aws-modules/(?:terraform-aws-)?([\w-]+)`)
)

// reachOf goes by the blocks in the code and not by their instances, because a variable may turn a block on.
func (f *finder) reachOf(ctx context.Context, d *directory) reach {
	if slices.ContainsFunc(d.blocks("resource"), func(block *hclsyntax.Block) bool { return isVerified(block.Labels[0]) }) {
		return reaches
	}
	outline, err := tfeval.ReadOutline(ctx, f.input(d.dir, Inputs{}))
	if err != nil {
		return mayReach
	}
	lock, _ := f.files.Read(path.Join(d.dir, ".terraform.lock.hcl")) // many roots have none
	found := neverReaches
	// A gap in the whole unit may be generated code, which can declare anything.
	if d.result.GapCovering("") != nil && len(d.result.Code) > 0 {
		found = mayReach
	}
	for _, block := range outline.Blocks {
		source, _ := field(block.Arguments, "source").Text()
		service := awsModule.FindStringSubmatch(source)
		switch {
		case !block.Unread || service != nil && service[1] != "eks":
		case clusterModule.MatchString(source) || d.mentions(clusterProvider) || clusterProvider.Match(lock):
			return reaches
		default:
			found = mayReach
		}
	}
	return found
}
