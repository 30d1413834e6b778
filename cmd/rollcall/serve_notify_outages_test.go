package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

func (d notified) hasTold(verdicts string) func() bool {
	return func() bool { return d.hook.Verdicts() == verdicts }
}

func TestAnOutageOfGitIsToldOnceAcrossRestarts(t *testing.T) {
	t.Parallel()
	d := withReceiver(t)
	d.Env["ROLLCALL_TIMEOUT"] = "1ms"
	// Only the pass from before the outage shows which branch is deployed.
	d.once("targets:" + prod).Is(0)
	d.Proxies["git"].Inject("403", 0, -1)
	for range 2 {
		s, stop := d.serve(quickly + prod)
		s.Until("the alarm and its receipt", func() bool {
			return s.Metric("rollcall_verifications_total") > 2 && d.hasTold("unknown")() && s.Metric("rollcall_notifications_waiting") == 0
		})
		stop()
	}
	d.Proxies["git"].Inject("", 0, 0)
	s, _ := d.serve(quickly + prod)
	d.await(s, "unknown pass")
	// The cluster would date the pass by its last deployment, which was long before the outage.
	s.Until("a date after the outage", func() bool {
		var list struct{ Targets []struct{ Since time.Time } }
		lab.Must(t, json.Unmarshal([]byte(s.Get("/api/v1/targets")), &list))
		return time.Since(list.Targets[0].Since) < time.Hour
	})
}

func TestTheAlarmOfAListThatCouldNotBeReadIsTakenBack(t *testing.T) {
	const targets = quickly + "\n- {name: infra, repo: $REPO}"
	for name, recovery := range map[string]func(notified, *lab.Service, func()){
		"by the service": func(d notified, s *lab.Service, _ func()) {
			d.Proxies["git"].Inject("", 0, 0)
			s.Until("the list", func() bool { return strings.Contains(s.Get("/api/v1/targets"), "infra/prod") })
			s.Await("infra/prod", verify.Pass)
			d.await(s, "unknown pass")
		},
		"by --once": func(d notified, _ *lab.Service, stop func()) {
			stop()
			d.Proxies["git"].Inject("", 0, 0)
			d.once(targets).Is(0)
			d.once(targets).Is(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := withReceiver(t)
			d.list()
			d.Env["ROLLCALL_TIMEOUT"] = "1ms"
			d.Proxies["git"].Inject("403", 0, -1)
			s, stop := d.serve(targets)
			s.Until("the alarm", func() bool { return d.hasTold("unknown")() && s.Metric("rollcall_notifications_waiting") == 0 })
			recovery(d, s, stop)
			d.expect("unknown pass")
			if cleared := d.hook.Messages()[1]; cleared.Rollcall.Target != "infra" {
				t.Errorf("got %s", cleared.Text)
			}
		})
	}
}
