package tfeval

import (
	"context"
	"fmt"
	"path"
	"regexp"

	"github.com/zclconf/go-cty/cty"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

// IsUnit reports whether a directory is a Terragrunt unit.
func IsUnit(files tree.Tree, dir string) bool { return tree.Exists(files, path.Join(dir, unitFile)) }

// notNeededForReading matches the keys in remote_state's config that are only for creating the bucket, for locking or
// for writing. rollcall can read the state even if their values are unknown.
var notNeededForReading = regexp.MustCompile(
	`^(dynamodb_|accesslogging_|bucket_sse_|skip_bucket_|enable_)|_(tags|labels)$|^(project|location|encrypt|kms_key_id|acl|use_lockfile)$`)

// UnitBackend returns where a Terragrunt unit keeps its state. It starts from the backend block in the unit's code or
// generated files, and applies the unit's remote_state on top. It returns nil if the unit has neither.
func UnitBackend(ctx context.Context, in Input) (*tfconfig.BackendBlock, error) {
	return runCancellable(ctx, func() (*tfconfig.BackendBlock, error) { return newEvaluation(ctx, in).unitBackend() })
}

func (e *evaluation) unitBackend() (*tfconfig.BackendBlock, error) {
	u, err := e.readUnit()
	if err != nil {
		return nil, err
	}
	// A file that does not parse matters only if the backend block is in it.
	var code []*tfconfig.File
	names, _ := e.files.sourceFiles(e.files.root, e.loader.tofu)
	for _, name := range names {
		if file, err := e.in.Cache.Read(e.files.tree, name); err == nil {
			code = append(code, file)
		}
	}
	backendType, body := tfconfig.FindBackend(code)
	arguments := map[string]value.Value{}
	if body != nil {
		for name, a := range e.arguments(body, expr.Scope{Functions: e.function}, nil) {
			arguments[name] = a.Value
		}
	}
	if !u.remoteState.IsNull() {
		backend, _ := u.remoteState.Field("backend")
		config, _ := u.remoteState.Field("config")
		if !u.remoteState.ShapeKnown() || !backend.Known() || !config.ShapeKnown() {
			return nil, fmt.Errorf("its remote_state cannot be evaluated: %s", u.remoteState.Unknown().Reasons[0])
		}
		if text, _ := backend.Text(); text != backendType {
			backendType, arguments = text, map[string]value.Value{}
		}
		for _, name := range config.Keys() {
			arguments[name], _ = config.Field(name)
		}
	}
	if backendType == "" {
		return nil, e.Err()
	}
	// Terragrunt assumes the AWS role in iam_role before it runs Terraform, so state is read with that role unless the
	// backend names its own.
	_, hasAssumeRole := arguments["assume_role"]
	hasOwnRole := hasAssumeRole || !arguments["role_arn"].IsNull()
	if backendType == "s3" && !hasOwnRole && u.iamRole.Known() {
		arguments["role_arn"] = u.iamRole
	}
	return e.backendBlock(backendType, arguments)
}

// backendBlock builds the backend block from evaluated arguments. It fails if an argument that is needed to read the
// state is unknown.
func (e *evaluation) backendBlock(backendType string, arguments map[string]value.Value) (*tfconfig.BackendBlock, error) {
	block := &tfconfig.BackendBlock{Type: backendType, Arguments: map[string]cty.Value{}}
	for _, name := range sortedKeys(arguments) {
		v := arguments[name]
		// A path such as ${get_repo_root()}/state starts with the checkout's unknown location, so it is made relative to
		// the unit.
		if p := resolvePath(e.in.Dir, v); p.anchored && p.exact {
			v = value.String(relative(e.in.Dir, p.name))
		}
		switch {
		case v.Known():
			block.Arguments[name] = v.Cty()
		case !notNeededForReading.MatchString(name):
			return nil, fmt.Errorf("the %s of its backend cannot be evaluated: %s", name, v.Unknown().Reasons[0])
		}
	}
	return block, nil
}
