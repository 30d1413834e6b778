package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

const (
	closedWithin    = 90 * time.Second
	recoveredWithin = 15 * time.Second
	defaultPoll     = 30 * time.Second

	// listing is a target that stands for those which listedTargets lists.
	listing       = "\n- {name: infra, repo: $REPO, githubRepository: acme/infra}"
	listedTargets = "targets:\n- {name: prod, dir: infra}\n"
)

// noticedWithin is the longest that each source goes without a request.
var noticedWithin = map[string]time.Duration{"git": defaultPoll, "hcp": defaultPoll, "kube": 10 * time.Second}

// list makes the repository list its root as the target prod, and returns the commit that does so.
func (d *deployment) list() string {
	d.Env["TFE_ADDRESS"] = d.Env["ROLLCALL_TFC_ADDRESS"]
	files := cloudBlock(d.Env["TFE_ADDRESS"])
	files[".rollcall.yaml"] = listedTargets
	return d.deploy(files)
}

// awaitIdle waits until a gate is open, and the given number of targets have finished their verifications.
func (c *clockedService) awaitIdle(pull *standin.Pull, gate string, targets int) {
	c.Helper()
	c.awaitSoon("an open gate", func() bool {
		return c.hasState(pull.Head, gate, "success")() && c.watches.Count("deployments") == targets
	})
}

func TestAnOutageClosesTheGatesInTimeAndItsEndOpensThem(t *testing.T) {
	for _, source := range []string{"git", "hcp", "kube"} {
		for _, fault := range []standin.Fault{"hung", "refused"} {
			t.Run(source+"/"+string(fault), func(t *testing.T) {
				t.Parallel()
				d := withReceiver(t)
				open := d.openPull("infra/main.tf")
				c := d.serveClocked(prod)
				c.awaitIdle(open, gateStatus, 1)

				began := c.clock.Now()
				d.Proxies[source].Inject(fault, 0, -1)
				c.awaitFault(source, began.Add(noticedWithin[source]))
				c.awaitBy("a closed gate", began.Add(closedWithin), d.hasState(open.Head, gateStatus, "error"))
				if report := c.Report("prod"); report.Verdict != verify.Unknown || !d.hasState(d.merged.Merged, verifyStatus, "error")() {
					t.Errorf("got %+v", report)
				}
				c.awaitBy("the alarm", began.Add(closedWithin), d.hasTold("unknown"))
				if text := d.hook.Messages()[0].Text; strings.Contains(text, "by Lab") || strings.Contains(text, "release:") {
					t.Errorf("the message blames the commit or a release:\n%s", text)
				}

				// By now the pauses between verifications are longer than the time to recover.
				c.skipTo(began.Add(3 * time.Minute))
				ended := c.clock.Now()
				d.Proxies[source].Inject("", 0, 0)
				c.awaitBy("an open gate", ended.Add(recoveredWithin), d.hasState(open.Head, gateStatus, "success"))
				c.awaitBy("the all-clear", ended.Add(recoveredWithin), d.hasTold("unknown pass"))
			})
		}
	}
}

func TestAServerThatAnswersOnlyInPartIsAnOutageToo(t *testing.T) {
	for source, hangs := range map[string]func(*http.Request) bool{
		// It lists its refs, and never sends the new commit.
		"git": func(r *http.Request) bool { return r.Method == http.MethodPost },
		// It has lost its etcd.
		"kube": func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/namespaces/") },
	} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			d := deployed(t)
			open := d.openPull("infra/main.tf")
			c := d.serveClocked(prod)
			c.awaitIdle(open, gateStatus, 1)
			began := c.clock.Now()
			d.Proxies[source].InjectAt("hung", hangs)
			if source == "git" {
				d.Merge("Add a release", lab.Files{"infra/more.tf": anotherRelease})
			}
			c.awaitFault(source, began.Add(noticedWithin[source]))
			c.awaitBy("a closed gate", began.Add(closedWithin), d.hasState(open.Head, gateStatus, "error"))
		})
	}
}

func TestABlipPostsNothing(t *testing.T) {
	for _, source := range []string{"git", "hcp", "kube"} {
		for _, fault := range []standin.Fault{"hung", "refused"} {
			t.Run(source+"/"+string(fault), func(t *testing.T) {
				t.Parallel()
				d := withReceiver(t)
				open := d.openPull("infra/main.tf")
				c := d.serveClocked(prod)
				c.awaitIdle(open, gateStatus, 1)
				written := func() string {
					return fmt.Sprint(d.GitHub.History(d.merged.Merged, verifyStatus), d.GitHub.History(open.Head, gateStatus))
				}
				before := written()

				d.Proxies[source].Inject(fault, 0, -1)
				c.awaitFault(source, c.clock.Now().Add(noticedWithin[source]))
				c.skipTo(c.clock.Now().Add(35 * time.Second))
				d.Proxies[source].Inject("", 0, 0)
				// The service gets as much real time as it needs to see that the source is back.
				limit := c.clock.Now().Add(10 * time.Second)
				c.await("an answer", 200*time.Millisecond, limit, func() bool {
					return !c.clock.Now().Before(limit) && c.Report("prod").Verdict == verify.Pass
				})
				c.skipTo(limit.Add(closedWithin))
				if written() != before {
					t.Errorf("GitHub had %s\nand has %s\n%s", before, written(), &c.Log)
				}
				d.expect("")
			})
		}
	}
}

func TestARestartDuringAnOutageTakesBackThePass(t *testing.T) {
	for name, row := range map[string]struct {
		source         string
		fault          standin.Fault
		isList, merges bool
	}{
		"git refuses":                 {source: "git", fault: "refused"},
		"git is silent after a merge": {source: "git", fault: "hung", merges: true},
		"git is silent for a list":    {source: "git", fault: "hung", isList: true},
		"the cluster is silent":       {source: "kube", fault: "hung"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := withReceiver(t)
			targets, gate, tip := prod, gateStatus, d.merged.Merged
			if row.isList {
				targets, gate, tip = listing, "rollcall/gate", d.list()
			}
			open := d.openPull("infra/main.tf")
			d.once("targets:" + targets).Is(0)
			if !d.hasState(open.Head, gate, "success")() {
				t.Fatal("the gate was never open")
			}
			if row.merges {
				tip = d.Merge("Add a release", lab.Files{"infra/more.tf": anotherRelease}).Merged
			}
			d.Proxies[row.source].Inject(row.fault, 0, -1)
			c := d.serveClocked(targets)
			began := c.clock.Now()
			c.awaitSoon("the first request", d.hasMetFault(row.source))
			c.awaitBy("unknown", began.Add(closedWithin), func() bool {
				return d.hasState(tip, verifyStatus, "error")() && d.hasState(open.Head, gate, "error")() && d.hasTold("unknown")()
			})
			ended := c.clock.Now()
			d.Proxies[row.source].Inject("", 0, 0)
			if !row.merges {
				c.awaitBy("an open gate", ended.Add(recoveredWithin), d.hasState(open.Head, gate, "success"))
				c.awaitBy("the all-clear", ended.Add(recoveredWithin), d.hasTold("unknown pass"))
			}
		})
	}
}

// There are more targets than slots, and every slot is held by a verification that hangs.
func TestAnOutageIsPostedInTimeWhenEveryVerificationHangs(t *testing.T) {
	t.Parallel()
	const targets = 20
	d := deployed(t)
	open := d.openPull("infra/main.tf")
	file := ""
	for i := range targets {
		file += strings.Replace(prod, "prod", fmt.Sprint("env", i), 1)
		for commit, status := range map[string][2]string{d.merged.Merged: {"verify", "Verified"}, open.Head: {"gate", "Open"}} {
			context := fmt.Sprintf("rollcall/%s/env%d", status[0], i)
			d.GitHub.Statuses = append(d.GitHub.Statuses, standin.Status{Commit: commit, Context: context, State: "success", Description: status[1]})
		}
	}
	d.Proxies["kube"].Inject("hung", 0, -1)
	c := d.serveClocked(file)
	began := c.clock.Now()
	c.awaitSoon("the first request", d.hasMetFault("kube"))
	c.awaitBy("every gate to close", began.Add(closedWithin), func() bool {
		for i := range targets {
			if !d.hasState(open.Head, fmt.Sprint("rollcall/gate/env", i), "error")() {
				return false
			}
		}
		return true
	})
}

func (d *deployment) gitCaches() []string {
	found, err := filepath.Glob(filepath.Join(d.Env["TMPDIR"], "rollcall-git-*"))
	lab.Must(d, err)
	return found
}

// startIdle starts the binary, and returns it with the git caches that it keeps while it is idle.
func (d *deployment) startIdle(watches int) (*lab.Service, []string) {
	others := d.gitCaches()
	s := d.StartService("poll: 1h\ntargets:" + prod)
	s.Until("the end of the verification", func() bool { return d.watches.Count("deployments") == watches })
	var own []string
	s.Until("the caches of the mirror and the poll", func() bool {
		own = slices.DeleteFunc(d.gitCaches(), func(dir string) bool { return slices.Contains(others, dir) })
		return len(own) == 2
	})
	return s, own
}

func TestTheFoldersOfAKilledServiceAreRemovedAndThoseOfALiveOneAreNot(t *testing.T) {
	t.Parallel()
	d := deployed(t)
	_, live := d.startIdle(1)
	for range 2 {
		s, own := d.startIdle(2)
		if got, want := d.gitCaches(), slices.Sorted(slices.Values(slices.Concat(live, own))); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		s.Stop(syscall.SIGKILL)
		s.Until("its watch to end", func() bool { return d.watches.Count("deployments") == 1 })
	}
}
