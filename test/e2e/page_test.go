//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

// With SCREENSHOTS=DIR these tests also save pictures of the pages.

const fitsTheWindow = "document.documentElement.scrollWidth <= document.documentElement.clientWidth"

func expectOnPage(b *lab.Browser, expression, want string) {
	b.Helper()
	if got := b.Eval(expression); got != want {
		b.Fatalf("%s is %q, want %q\n%s", expression, got, want, b.Eval("document.body.innerText"))
	}
}

// lookAt checks that the open page needs no sideways scrolling on a laptop or on a phone.
func lookAt(b *lab.Browser, name string) {
	b.Helper()
	useScheme := func(scheme string) {
		b.Do("Emulation.setEmulatedMedia", lab.Params{"features": []lab.Params{{"name": "prefers-color-scheme", "value": scheme}}})
	}
	b.Resize(360, 780, true)
	expectOnPage(b, fitsTheWindow, "true")
	b.Screenshot(name + "-narrow")
	b.Resize(1280, 800, false)
	expectOnPage(b, fitsTheWindow, "true")
	b.Screenshot(name + "-wide")
	useScheme("dark")
	b.Screenshot(name + "-dark")
	useScheme("light")
}

func TestThePageFollowsAnIncidentAndItsFixCanBeCopied(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(""))
	s.Env["ROLLCALL_API_TOKEN"] = "open-sesame"
	const targets = "poll: 1s\ntargets: [{name: eu/prod, repo: $REPO, workspace: acme/platform}]"
	service := s.StartService(targets)
	service.Token = "open-sesame"
	service.Await("eu/prod", verify.Pass)
	b := lab.NewBrowser(t)
	// This is how a team reaches the service in its cluster: over plain HTTP, with a password, and not on loopback.
	b.Open("http://anyone:open-sesame@" + strings.Replace(service.Address, "127.0.0.1", lab.InsecureHost, 1) + "/")
	expectOnPage(b, `[isSecureContext, document.title].join()`, "false,In sync everywhere · rollcall")

	s.Kubectl("set", "image", "deployment/app", "app=example.test/app:hotfix")
	b.Until(`document.title === "Not in sync · rollcall" && $(".target").innerText.includes("app:hotfix")`)
	b.Click("[name=q]")
	b.Do("Input.insertText", lab.Params{"text": "fail"})
	b.Until(`location.search === "?q=fail"`)
	b.Click(".name a")
	b.Until(`location.pathname === "/targets/eu/prod" && document.readyState === "complete"`)
	expectOnPage(b, `$("h1").innerText`, "eu/prod: fail")
	lookAt(b, "target")

	for range 20 {
		if b.Eval(`document.activeElement.matches(".copy")`) == "true" {
			break
		}
		b.Press("Tab")
	}
	b.Press("Enter")
	b.Until(`document.activeElement.textContent === "Copied"`)
	fix := b.Clipboard()
	if remedy := service.Await("eu/prod", verify.Fail).Findings.Where(isDrift)[0].Remedy; fix == "" || !strings.Contains(remedy+"\n", "  "+fix+"\n") {
		t.Fatalf("copied %q from the remedy\n%s", fix, remedy)
	}
	s.AsAdmin(func() { s.Exec("sh", "-ec", fix) })
	b.Until(`$("h1").innerText === "eu/prod: pass" && !$(".problem")`)

	// A frozen process keeps its port open and answers nothing, like a broken network.
	lab.Must(t, service.Process.Process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = service.Process.Process.Signal(syscall.SIGCONT) })
	b.Until(`$("#lost").innerText.includes("lost the service") && document.title.startsWith("Lost")`)
	expectOnPage(b, `$("h1").innerText`, "Last known: eu/prod: pass")
	expectOnPage(b, `$(".checked").innerText.includes("ago")`, "false")
	lookAt(b, "lost")
	lab.Must(t, service.Process.Process.Signal(syscall.SIGCONT))
	b.Until(`$("#lost").innerText === "" && document.title === "eu/prod: pass · rollcall"`)
}

func TestWhatRunsWhereShowsAnImageUnlessItIsMadeFromASecret(t *testing.T) {
	s := scenario(t)
	s.Deploy(lab.Release(`set_sensitive = [{ name = "env.KEY", value = "canary-beside-the-image" }]`))
	service := s.StartService("poll: 1s\ntargets: [{name: prod, repo: $REPO, workspace: acme/platform}]")
	service.Await("prod", verify.Pass)
	if page := service.Get("/releases"); !strings.Contains(page, "example.test/app:1.0") {
		t.Errorf("a secret beside the image hides it:\n%s", page)
	}
	merged := s.Deploy(lab.Release(`set_sensitive = [{ name = "image", value = "example.test/app:canary-in-the-tag" }]`))
	service.Await("prod", verify.Pass, merged.Merged, `"imagesRedacted": true`)
	for _, path := range []string{"/", "/releases", "/targets/prod", "/api/v1/targets/prod"} {
		if page := service.Get(path); strings.Contains(page, "canary") {
			t.Errorf("%s shows a secret:\n%s", path, page)
		}
	}
}

func isDrift(f verify.Finding) bool { return f.Code == "field-changed" }

func TestThePageKeepsTheReadersPlaceAmongAHundredTargets(t *testing.T) {
	s := scenario(t)
	home := s.Namespace
	chart := s.ChartOf(workload("Deployment", "app", "", ""))
	for environment, image := range map[string]string{"prod": "1.0", "staging": "1.1", "edge": "1.0"} {
		s.Namespace = home + "-" + environment
		s.RunHelm("install", "app", chart, "--create-namespace", "--set", "image=example.test/app:"+image)
		s.Settle()
	}
	targets := "poll: 1s\ninterval: 1h\ntargets:\n"
	for i := range 98 {
		targets += fmt.Sprintf("- {name: shop-%02d, release: %s-prod/app}\n", i, home)
	}
	targets += fmt.Sprintf("- {name: staging, release: %s-staging/app}\n- {name: edge, release: %[1]s-edge/app}\n", home)
	service := s.StartService(targets)
	b := lab.NewBrowser(t)
	b.Open("http://" + service.Address + "/")
	b.Until(`$(".overall").innerText === "100 pass"`)

	// The reader is in the middle of the list, with a filter, an open row, the focus and a selection.
	b.Click("[name=q]")
	b.Do("Input.insertText", lab.Params{"text": "h"})
	b.Until(`location.search === "?q=h"`)
	b.Click("#target-shop-50 .summary")
	b.Eval(`getSelection().selectAllChildren($("#target-shop-50 .summary"))`)
	const place = `const row = $("#target-shop-50");
		[row.open, Math.round(row.getBoundingClientRect().top), row.contains(document.activeElement), getSelection(), $("[name=q]").value].join()`
	before := b.Eval(place)
	if !strings.HasPrefix(before, "true,") || !strings.Contains(before, ",true,What was checked") {
		t.Fatalf("the reader's place is %s", before)
	}
	s.Namespace = home + "-edge"
	s.Kubectl("set", "image", "deployment/app", "app=example.test/app:hotfix")
	b.Until(`$(".overall").innerText === "1 fail · 99 pass" && $(".target").id === "target-edge"`)
	expectOnPage(b, place, before)
	b.Eval("scrollTo(0, 0)")
	lookAt(b, "hundred")

	// On loopback the page has the clipboard API.
	b.Resize(360, 780, true)
	b.Tap("#target-edge .summary")
	b.Until(`$("#target-edge").open`)
	b.Tap("#target-edge .copy")
	b.Until(`$("#target-edge .copy").textContent === "Copied"`)
	b.Screenshot("copied-narrow")
	expectOnPage(b, `const fix = $(".to-paste pre"); fix.scrollWidth <= fix.clientWidth && fix.scrollHeight <= fix.clientHeight`, "true")
	fix := b.Clipboard()
	b.Resize(1280, 800, false)
	// A row that moves keeps the focus and the selection.
	b.Eval(`$("#target-edge summary").focus(); getSelection().selectAllChildren($("#target-edge .name a"))`)
	s.AsAdmin(func() { s.Exec("sh", "-ec", fix) })
	b.Until(`$(".overall").innerText === "100 pass"`)
	expectOnPage(b, `[$$(".target").at(-1).id, $("#target-edge").open, document.activeElement.parentElement.id, getSelection()].join()`,
		"target-edge,true,target-edge,edge")

	b.Click("nav a[href$=releases]")
	b.Until(`$$("td mark").map(each => each.innerText).join() === "example.test/app:1.0,example.test/app:1.1"`)
	lookAt(b, "releases")
	b.Click("[name=q]")
	b.Do("Input.insertText", lab.Params{"text": "app:1.1"})
	b.Until(`$$(".place").map(each => each.pathname).join() === "/targets/staging"`)

	// Without the script the filter is a form, and no age is shown that would stop being true.
	b.Do("Emulation.setScriptExecutionDisabled", lab.Params{"value": true})
	b.Open("http://" + service.Address + "/")
	b.Click("[name=q]")
	b.Do("Input.insertText", lab.Params{"text": "staging"})
	b.Click("form button")
	b.Until(`$$(".target").length === 1 && $(".checked").innerText.endsWith("UTC")`)
	b.Click(".summary")
	expectOnPage(b, `$(".target").innerText.includes("The whole report of staging")`, "true")
	b.Screenshot("without-script")
}
