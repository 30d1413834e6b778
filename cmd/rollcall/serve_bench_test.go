package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/utils/clock"
)

const speedUp = 30

// fastClock runs speedUp times as fast as the real one.
type fastClock struct {
	clock.RealClock
	started time.Time
}

func (c fastClock) Now() time.Time                         { return c.started.Add(speedUp * time.Since(c.started)) }
func (c fastClock) Since(at time.Time) time.Duration       { return c.Now().Sub(at) }
func (c fastClock) After(d time.Duration) <-chan time.Time { return time.After(d / speedUp) }
func (c fastClock) NewTimer(d time.Duration) clock.Timer   { return c.RealClock.NewTimer(d / speedUp) }
func (c fastClock) NewTicker(d time.Duration) clock.Ticker { return c.RealClock.NewTicker(d / speedUp) }

// BenchmarkIdleHour counts what 20 targets with the default settings ask of GitHub and HCP Terraform
// in an hour in which nothing changes. Their repository has 5 open pull requests.
func BenchmarkIdleHour(b *testing.B) {
	const targets, pulls = 20, 5
	d := deployed(b)
	d.GitHub.Hourly = 5000
	file := "targets:"
	for i := range targets {
		file += strings.Replace(prod, "prod", fmt.Sprint("env", i), 1)
	}
	for range pulls {
		d.openPull("infra/main.tf")
	}
	var runLists atomic.Int64
	d.HCP.Before = func(r *http.Request) {
		if d.HCP.ForgetLists(); strings.HasSuffix(r.URL.Path, "/runs") {
			runLists.Add(1)
		}
	}
	s, _ := d.serveOn(fastClock{started: time.Now()}, file)
	s.Until("every gate to open", func() bool {
		d.GitHub.ForgetWrites() // the stand-in's minute is a real one
		open := 0
		for i := range targets * pulls {
			if d.GitHub.Status(d.GitHub.Pulls[1+i%pulls].Head, fmt.Sprint("rollcall/gate/env", i/pulls)).State == "success" {
				open++
			}
		}
		return open == targets*pulls && len(d.GitHub.CommentsOn(d.merged.Number)) == targets
	})

	count := func() map[string]float64 {
		counts := map[string]float64{"verifications": s.Metric("rollcall_verifications_total"), "hcp-run-lists": float64(runLists.Load())}
		for _, name := range []string{"hcp", "git"} {
			requests, _ := d.Proxies[name].Counts()
			counts[name+"-requests"] = float64(requests)
		}
		d.GitHub.Update(func() {
			counts["github-counted"], counts["github-304"] = float64(d.GitHub.Used), float64(d.GitHub.Unchanged)
			counts["github-graphql"], counts["github-statuses"] = float64(d.GitHub.Queries), float64(len(d.GitHub.Statuses))
		})
		return counts
	}
	before := count()
	time.Sleep(time.Hour / speedUp)
	// On the fast clock a verification takes long enough to push the last round past the hour.
	s.Until("six rounds", func() bool { return count()["verifications"]-before["verifications"] >= 6*targets })
	hourly := map[string]float64{
		"github-counted": 5000, "github-graphql": 5000, "github-304": 900 * 60, "github-statuses": 0,
		"hcp-requests": 30 * 3600, "hcp-run-lists": 30 * 60,
	}
	b.ReportMetric(0, "ns/op")
	for name, total := range count() {
		used := total - before[name]
		b.ReportMetric(used, name)
		if limit, limited := hourly[name]; limited && used > limit/5 {
			b.Errorf("%s: %.0f is more than a fifth of %.0f", name, used, limit)
		}
	}
}
