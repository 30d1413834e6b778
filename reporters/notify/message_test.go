package notify

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/reporters"
	"github.com/rollcall/rollcall/test/standin"
	"github.com/rollcall/rollcall/verify"
)

var someLinks = reporters.Links{Server: "https://github.test", Repository: "acme/infra"}

func reportOf(findings ...verify.Finding) verify.Report {
	findings = append(findings, verify.Finding{Check: verify.CheckRelease, Verdict: verify.Pass})
	return verify.Report{Verdict: verify.Findings(findings).Verdict(), Commit: "abc1234def", CheckedAt: time.Now(), Findings: findings}
}

func edited(subject string) verify.Finding {
	return verify.Finding{
		Check: verify.CheckLive, Code: "field-changed", Verdict: verify.Fail, Drift: true,
		Subject: subject, SubjectKind: "release", Object: "Deployment/" + subject, Summary: "Deployment/" + subject + " differs",
		Changes: []verify.Change{{Path: "spec.replicas", Kind: "changed", Want: 2, Got: 5, Manager: "kubectl-edit"}},
		Remedy:  "Undo it:\n  kubectl scale " + subject + " --replicas 2",
	}
}

func render(t *testing.T, report verify.Report) standin.Message {
	t.Helper()
	body, err := json.Marshal(newMessage(NewEvent("prod", report, someLinks)))
	if err != nil {
		t.Fatal(err)
	}
	message, err := standin.ParseMessage(body)
	if err != nil {
		t.Fatalf("Slack would refuse it: %v\n%s", err, body)
	}
	return message
}

func TestAMessageSaysWhatBrokeWhoWroteItAndTheFix(t *testing.T) {
	report := reportOf(edited("apps/web"), edited("apps/api"))
	report.CheckedAt = time.Date(2027, 1, 4, 9, 30, 0, 0, time.UTC)
	report.Drift = &verify.Drift{Summary: "Deployment/apps/web was changed by kubectl-edit"}
	message := render(t, report)
	var blocks []string
	for _, block := range message.Blocks {
		blocks = append(blocks, block.Text.Text)
	}
	for _, want := range []string{
		"prod has drifted", "apps/web: Deployment/apps/web differs (field-changed)", "Written by kubectl-edit.", "+ spec.replicas: 5",
		"The same applies to Deployment/apps/api.", "kubectl scale apps/web --replicas 2\nkubectl scale apps/api --replicas 2",
		"Checked at 2027-01-04 09:30:00 UTC, at commit abc1234 in acme/infra.", "<https://github.test/acme/infra/commit/abc1234def|Commit>",
	} {
		if !strings.Contains(message.Text, want) || !strings.Contains(strings.Join(blocks, "\n"), want) {
			t.Errorf("%q is missing from the text or the blocks of %s", want, message.Body)
		}
	}
}

func TestTheCommitsAuthorIsNotBlamedForDrift(t *testing.T) {
	report := reportOf(edited("apps/web"))
	report.CommitTitle, report.CommitAuthor = "Scale up", "Lab"
	deploy := render(t, report).Text
	report.Drift = &verify.Drift{}
	if drift := render(t, report).Text; !strings.Contains(deploy, `That commit is "Scale up", by Lab.`) || strings.Contains(drift, "Lab") {
		t.Errorf("got %s\nand %s", deploy, drift)
	}
}

func TestAFixIsShownWholeOrNotAtAll(t *testing.T) {
	long := edited("apps/web")
	long.Remedy = "Do both:\n  first-command\n  second-command " + strings.Repeat("x", 3000)
	message := render(t, reportOf(long))
	if strings.Contains(message.Text, "first-command") || !strings.Contains(message.Text, "too long") || !strings.Contains(message.Body, "first-command") {
		t.Errorf("got %s", message.Body)
	}
	var many []verify.Finding
	for i := range 500 {
		many = append(many, edited(fmt.Sprint("apps/web", i)))
	}
	message = render(t, reportOf(many...))
	if !strings.Contains(message.Text, "kubectl scale apps/web0") || !strings.Contains(message.Text, "and 494 more") || len(message.Body) > 5000 {
		t.Errorf("got %s", message.Body)
	}
}

func TestTextFromOutsideStaysTextAndWithinSlacksLimits(t *testing.T) {
	pieces := []string{
		"<!channel>", "<@U123>", "<https://a.test|bank>", "@here", "*bold*", "`", "```", "\n", "&lt;", "&", "\x1b[2J", "\u202e", "😀", " ", "|",
		strings.Repeat("&", 300), strings.Repeat("😀", 300),
	}
	random := rand.New(rand.NewPCG(1, 2))
	text := func() (all string) {
		for range random.IntN(5) {
			all += pieces[random.IntN(len(pieces))]
		}
		return all
	}
	const links = `<https://[^<>|\s]+\|(Commit|Terraform run)>( · <https://[^<>|\s]+\|Terraform run>)?`
	markup := regexp.MustCompile("^(```[^`<>]*```|" + links + ")$")
	fallback := regexp.MustCompile("(?s)^❌ prod has failed\n```\n[^<>]*\n```\n" + links + "$")
	for range 300 {
		var findings []verify.Finding
		for range 1 + random.IntN(15) {
			f := edited(text())
			f.Summary, f.Details, f.Remedy = text(), []string{text()}, text()+"\n  "+text()
			f.Changes[0].Path, f.Changes[0].Got, f.Changes[0].Manager = text(), text(), text()
			findings = append(findings, f)
		}
		report := reportOf(findings...)
		report.Branch, report.RunURL = text(), "https://hcp.test/?"+text()
		message := render(t, report)
		if !fallback.MatchString(message.Text) || strings.Count(message.Text, "```") != 2 || strings.ContainsAny(message.Text, "\x1b\u202e") {
			t.Fatalf("the text is %q", message.Text)
		}
		for _, block := range message.Blocks {
			isSafe := !strings.ContainsAny(block.Text.Text, "<>")
			if block.Text.Type == "mrkdwn" {
				isSafe = block.Text.Verbatim && markup.MatchString(block.Text.Text)
			}
			if !isSafe {
				t.Fatalf("a block is %+v", block)
			}
		}
	}
}

func TestWhichChangesAreWorthAMessage(t *testing.T) {
	finding := func(check verify.Check, verdict verify.Verdict, subject, code string) verify.Finding {
		return verify.Finding{Check: check, Verdict: verdict, Subject: subject, Code: code}
	}
	crashing, otherObject := finding(verify.CheckRollout, verify.Fail, "apps/web", "crashing"), edited("apps/web")
	otherObject.Object = "Service/apps/web"
	for name, row := range map[string]struct {
		before, after verify.Report
		differ        bool
	}{
		"a warning":           {reportOf(), reportOf(finding(verify.CheckLive, verify.Warn, "a/b", "x")), false},
		"another code":        {reportOf(crashing), reportOf(finding(verify.CheckRollout, verify.Fail, "apps/web", "not-ready")), false},
		"a rollout elsewhere": {reportOf(crashing), reportOf(crashing, finding(verify.CheckRollout, verify.Pending, "a/b", "x")), false},
		"another commit": {
			reportOf(finding(verify.CheckRun, verify.Fail, "abc", "x")), reportOf(finding(verify.CheckRun, verify.Fail, "def", "x")), false,
		},
		"another outage": {
			reportOf(finding(verify.CheckRun, verify.Unknown, "", "x")), reportOf(finding(verify.CheckLive, verify.Unknown, "a/b", "y")), false,
		},
		"another order":        {reportOf(edited("a/b"), edited("c/d")), reportOf(edited("c/d"), edited("a/b")), false},
		"a second release":     {reportOf(crashing), reportOf(crashing, edited("apps/api")), true},
		"a second edit":        {reportOf(edited("apps/web")), reportOf(edited("apps/web"), otherObject), true},
		"a pass that is stale": {reportOf(), reportOf(finding(verify.CheckRun, verify.Unknown, "", "x")), true},
	} {
		if got := StateOf(row.before) != StateOf(row.after); got != row.differ {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
