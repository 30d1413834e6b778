//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

// TestPreviewCorpus previews seeded commits to each chart in $CHARTS, by default our own, and then really applies them. The commits
// take turns: three usual edits of the values, then one mistake in them. EDITS says how many such commits each chart gets, and SEED
// picks others. If NAME.older/ beside a chart has earlier versions of it, the run starts at the first and has a commit for each
// upgrade too. At least 98% of the commits must be predicted exactly.
func TestPreviewCorpus(t *testing.T) {
	t.Parallel()
	edits, _ := strconv.Atoi(cmp.Or(os.Getenv("EDITS"), "2"))
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("SEED"), "1"), 10, 64)
	score := &corpusScore{counts: map[string]int{}}
	for _, chart := range lab.CorpusCharts(t) {
		t.Run(filepath.Base(chart), func(t *testing.T) {
			versions, _ := filepath.Glob(chart + ".older/*")
			versions = append(versions, chart)
			run := corpusRun{oracle: oracle{Scenario: deployCorpusChart(t, versions[0], chart+".yaml"), wholeCluster: true}, t: t, score: score}
			for _, version := range versions[1:] {
				lab.Must(t, os.RemoveAll(filepath.Join(run.Checkout, "charts", "real")))
				lab.Write(t, run.Checkout, lab.FilesOf(t, version, "charts/real"))
				run.commit("upgrade", filepath.Base(version), nil)
			}
			values := lab.ReadValues(t, chart+".yaml")
			all := lab.WithDefaults(t, filepath.Join(run.Checkout, "charts", "real"), values)
			usual, mistakes := lab.UsualEdits(all), lab.Mistakes(all)
			random := rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(t.Name())))))
			for i := range edits {
				kind, picked := "edit", lab.Pick(random, usual, 3)
				if i%2 == 1 {
					kind, picked = "mistake", lab.Pick(random, mistakes, 1)
				}
				edited := lab.WithEdits(values, picked)
				text, err := yaml.Marshal(edited)
				lab.Must(t, err)
				if run.commit(kind, fmt.Sprint(picked), lab.Files{"infra/values.yaml": string(text)}) {
					values = edited
				}
			}
		})
	}
	t.Logf("%d of %d commits were predicted exactly: %v", score.commits-score.misses, score.commits, score.counts)
	if score.misses*100 > score.commits*2 {
		t.Error("that is less than 98%")
	}
}

// corpusScore counts commits. counts has them by their kind and their result.
type corpusScore struct {
	commits, misses int
	counts          map[string]int
}

// corpusRun is the series of commits to one chart.
type corpusRun struct {
	oracle
	t     *testing.T
	score *corpusScore
	// failures is what verify found wrong before the current commit.
	failures []string
}

// commit previews a change, applies it and scores the preview. It reports whether the change stays. One that breaks the release is
// taken back.
func (r *corpusRun) commit(kind, name string, files lab.Files) (stays bool) {
	preview := r.preview(files)
	before := observe(r.Scenario, true)
	err := r.Apply()
	result, miss := "refused", ""
	switch {
	case preview.Exit > 1:
		miss = "it was not previewed"
	case predictsRefusal(preview) != (err != nil):
		miss = prose.Truncate(fmt.Sprint("the apply ended with ", err), 1500)
	}
	if err == nil {
		settled := r.settles()
		result, stays = "applied", settled && preview.Exit == 0
		miss = cmp.Or(miss, differenceInEffects(preview, observe(r.Scenario, true).effectsSince(before), settled))
	}
	if stays {
		r.Push("HEAD:refs/heads/main")
		miss = cmp.Or(miss, r.newFailure())
	} else {
		r.takeBack()
		// A StatefulSet does not replace a pod that never started.
		r.Kubectl("delete", "pods", "--field-selector", "status.phase=Pending", "--wait=false")
		if !r.settles() {
			defer r.t.Skip("The release did not recover from that commit, so it gets no more.")
		}
		r.newFailure()
	}
	if miss != "" {
		result = "missed"
		r.score.misses++
		r.t.Logf("%s\nand the preview said:\n%s", miss, preview)
	}
	r.score.commits++
	r.score.counts[kind+" "+result]++
	r.t.Logf("%s %s: %s; %s %v", kind, name, result, preview.Report.Verdict, preview.Alarms())
	return stays
}

// settles waits for the pods. They may never start, for example if they need a Node or a volume that the lab lacks.
func (r *corpusRun) settles() bool {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if r.Cluster.Settled(r.Namespace) == nil {
			return true
		}
	}
	return false
}

// differenceInEffects says how a preview differs from what happened, or is empty. It compares pods only if they have settled.
func differenceInEffects(preview lab.Result, happened []string, settled bool) string {
	if preview.Report.Preview == nil {
		return "there is no preview"
	}
	predicted := predictedEffects(preview.Report.Preview)
	onlyIn := func(these, others []string) []string {
		return slices.DeleteFunc(slices.Clone(these), func(effect string) bool {
			return slices.Contains(others, effect) || !settled && strings.HasSuffix(effect, "new pods")
		})
	}
	if unforeseen, imagined := onlyIn(happened, predicted), onlyIn(predicted, happened); len(unforeseen)+len(imagined) > 0 {
		return fmt.Sprintf("%q happened unpredicted, and %q did not happen", unforeseen, imagined)
	}
	return ""
}

// newFailure describes what verify finds wrong with the release's objects and did not find before, or is empty. It leaves out the
// health of pods and of other objects, since no container runs in the lab.
func (r *corpusRun) newFailure() string {
	var failures []string
	for _, f := range withState(r.Scenario, "--timeout", "0").Report.Findings {
		if f.Verdict == verify.Fail && f.Check != verify.CheckRollout {
			failures = append(failures, f.Code+" "+f.Object)
		}
	}
	known := r.failures
	r.failures = slices.Clone(failures)
	if failures = slices.DeleteFunc(failures, func(failure string) bool { return slices.Contains(known, failure) }); len(failures) > 0 {
		return fmt.Sprintf("verify then failed with %q", failures)
	}
	return ""
}
