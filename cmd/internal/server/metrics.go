package server

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/rollcall/rollcall/internal/prose"
	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/reporters/notify"
	"github.com/rollcall/rollcall/verify"
)

// verdicts lists the verdicts that a target can have, worst first.
var verdicts = []verify.Verdict{verify.Fail, verify.Unknown, verify.Pending, verify.Warn, verify.Pass}

// metrics holds the service's Prometheus metrics. Counters are updated as events happen. Gauges are computed from the
// server's state at each scrape.
type metrics struct {
	server   *Server
	registry *prometheus.Registry
	started  time.Time

	verifications, requests, postErrors *prometheus.CounterVec
	duration                            *prometheus.HistogramVec
	notified, notifyErrors              *prometheus.CounterVec
	verdict, age, budget                *prometheus.Desc
	problems, waiting                   *prometheus.Desc
}

func newMetrics(s *Server) *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	m := &metrics{
		server: s, registry: prometheus.NewRegistry(), started: s.Clock.Now(),

		verifications: counter("rollcall_verifications_total", "Verifications that have ended.", "target", "verdict"),
		requests: counter("rollcall_api_requests_total",
			"Requests to GitHub and HCP Terraform. Code 0 means no answer.", "api", "code"),
		postErrors:   counter("rollcall_post_errors_total", "Failed attempts to bring GitHub up to date.", "target"),
		notified:     counter("rollcall_notifications_total", "Notifications that the receiver has accepted.", "target"),
		notifyErrors: counter("rollcall_notification_errors_total", "Failed attempts to deliver a notification.", "target"),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "rollcall_verification_duration_seconds", Help: "How long a verification took to read and judge.",
			Buckets: []float64{0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120},
		}, []string{"target"}),

		verdict: gauge("rollcall_target_verdict", "1 for the target's verdict, and 0 for the others.", "target", "verdict"),
		age:     gauge("rollcall_target_age_seconds", "Time since the last verification ended, or else since the start.", "target"),
		problems: gauge("rollcall_target_problems",
			"Root causes of a blocking verdict. The code other counts those beyond a target's first ten series.",
			"target", "verdict", "subject", "code"),
		waiting: gauge("rollcall_notifications_waiting", "Changes of verdict that have not been delivered yet.", "target"),
		budget: gauge("rollcall_api_budget_remaining",
			"Requests left in GitHub's hourly rate limit, or run lists left in HCP Terraform's limit per minute.", "api", "account"),
	}
	m.registry.MustRegister(m, m.verifications, m.requests, m.postErrors, m.notified, m.notifyErrors, m.duration,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for _, t := range s.active() {
		m.postErrors.WithLabelValues(t.Name) // start at 0, or increase() would miss the first error
		m.notified.WithLabelValues(t.Name)
		m.notifyErrors.WithLabelValues(t.Name)
	}
	return m
}

func (m *metrics) countRequest(api string, code int) {
	m.requests.WithLabelValues(api, strconv.Itoa(code)).Inc()
}

func (m *metrics) countVerification(t *target, verdict verify.Verdict, took time.Duration) {
	m.verifications.WithLabelValues(t.Name, verdict.String()).Inc()
	m.duration.WithLabelValues(t.Name).Observe(took.Seconds())
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{m.verdict, m.age, m.problems, m.waiting, m.budget} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	s, now := m.server, m.server.Clock.Now()
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for _, v := range s.Views() {
		for _, verdict := range verdicts {
			value := 0.0
			if verdict == v.Verdict {
				value = 1
			}
			set(m.verdict, value, v.Name, verdict.String())
		}
		since := m.started
		if v.CheckedAt != nil {
			since = *v.CheckedAt
		}
		set(m.age, now.Sub(since).Seconds(), v.Name)
		for labels, count := range countProblems(*v.report) {
			set(m.problems, float64(count), v.Name, v.Verdict.String(), labels.subject, labels.code)
		}
	}
	for _, t := range s.active() {
		_, count := t.notifications.peek()
		set(m.waiting, float64(count), t.Name)
	}
	for host, left := range s.shared.RunListsLeft(now) {
		set(m.budget, float64(left), "hcp", host)
	}
	if s.hub != nil {
		for account, left := range s.hub.Remaining() {
			set(m.budget, float64(left), "github", account)
		}
	}
}

// These limits bound the series of rollcall_target_problems that one target can have, and their size.
const (
	maxProblemSeries = 10
	maxSubjectLength = 200
)

type problemLabels struct{ subject, code string }

// countProblems counts a report's root causes by subject and code. Those that do not get a series of their own are counted
// under the code "other". That entry is always there, so that a target with no problem has the value 0.
func countProblems(report verify.Report) map[problemLabels]int {
	other := problemLabels{code: "other"}
	counts := map[problemLabels]int{other: 0}
	for _, f := range reporters.RootCauses(report) {
		labels := problemLabels{subject: prose.Truncate(prose.Sanitize(notify.LastingSubject(f)), maxSubjectLength), code: f.Code}
		if counts[labels] == 0 && len(counts) > maxProblemSeries {
			labels = other
		}
		counts[labels]++
	}
	return counts
}
