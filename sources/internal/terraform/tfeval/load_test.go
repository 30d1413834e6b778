package tfeval

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/sources/internal/terraform/tfconfig"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/internal/expr"
	"github.com/rollcall/rollcall/sources/internal/terraform/tfeval/value"
	"github.com/rollcall/rollcall/sources/internal/tree"
)

func TestRunawayWorkEnds(t *testing.T) {
	runaway := oneFile("locals { r = range(1000) }" +
		release(`[for a in local.r : length([for b in local.r : length([for c in local.r : c])])]`))
	if _, err := Evaluate(t.Context(), runaway); !errors.Is(err, expr.ErrTooCostly) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := Evaluate(ctx, runaway); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	selfCalling := mustEvaluate(t, oneFile(`module "a" { source = "./" }`))
	if len(selfCalling.Gaps) != 1 || selfCalling.Gaps[0].Unknown.Reasons[0].Cause != value.Module {
		t.Errorf("got %+v", selfCalling.Gaps)
	}
}

func TestCacheServesManyCommitsAtOnce(t *testing.T) {
	var cache tfconfig.Cache
	var group sync.WaitGroup
	for commit := range 8 {
		group.Go(func() {
			files := tree.Memory{"main.tf": release(`local.l[*].n`), "l.tf": fmt.Sprintf("locals { l = [{n = %d}] }", commit)}
			result, err := Evaluate(t.Context(), Input{Files: files, Cache: &cache})
			if err != nil || show(result.Resources[0].Arguments["v"].Value) != fmt.Sprintf("[%d]", commit) {
				t.Errorf("commit %d: got %+v, %v", commit, result, err)
			}
		})
	}
	group.Wait()
}

const fleet = `variable "tag" { default = "1.0" }
resource "helm_release" "app" {
  count     = 50
  name      = "app-${count.index}"
  namespace = "apps"
  chart     = "${path.module}/chart"
  values    = [yamlencode({ replicas = 2, image = { tag = var.tag }, labels = { n = count.index } })]
  set       = [{ name = "id", value = count.index }]
}`

func BenchmarkFiftyReleases(b *testing.B) {
	in := Input{Files: tree.Memory{"main.tf": fleet, "chart/Chart.yaml": "name: app"}}
	for b.Loop() {
		if got := len(mustEvaluate(b, in).Resources); got != 50 {
			b.Fatalf("got %d releases", got)
		}
	}
}

func FuzzEvaluate(f *testing.F) {
	f.Add(fleet, `{"locals": {"a": "${1}"}}`)
	for expression := range expressions {
		f.Add(release(expression), "{}")
	}
	f.Fuzz(func(t *testing.T, text, json string) {
		for _, files := range []tree.Memory{{"main.tf": prelude + text, "b.tf.json": json}, {"terragrunt.hcl": text}} {
			// Unlike Evaluate, this lets a panic through.
			first, err := evaluate(t.Context(), Input{Files: files})
			if err != nil {
				continue
			}
			second := mustEvaluate(t, Input{Files: files})
			if !reflect.DeepEqual(fingerprints(first), fingerprints(second)) {
				t.Error("two evaluations differ")
			}
		}
	})
}

func fingerprints(result *Result) map[string]string {
	all := map[string]string{}
	for _, r := range result.Resources {
		all[r.Address] = objectOf(r.Arguments).Fingerprint()
	}
	for _, gap := range result.Gaps {
		all[gap.Address] = gap.Unknown.Fingerprint
	}
	return all
}
