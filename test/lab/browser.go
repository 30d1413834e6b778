package lab

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Browser is one tab of a real Chromium, which it drives with the DevTools protocol over a pair of pipes.
// It is not safe for concurrent use.
type Browser struct {
	T
	commands, answers *os.File
	reader            *bufio.Reader
	log               Log
	lastID            int
	session           string
}

// Params holds the parameters of a DevTools command.
type Params map[string]any

// NewBrowser starts Chromium with a window as wide as a laptop's.
func NewBrowser(t T) *Browser {
	t.Helper()
	theirInput, commands, err := os.Pipe()
	Must(t, err)
	answers, theirOutput, err := os.Pipe()
	Must(t, err)
	b := &Browser{T: t, commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	process := chromiumCommand(t)
	process.ExtraFiles, process.Stderr = []*os.File{theirInput, theirOutput}, &b.log
	process.WaitDelay = 10 * time.Second
	Must(t, process.Start())
	_, _ = theirInput.Close(), theirOutput.Close()
	t.Cleanup(func() {
		_ = commands.Close() // this makes Chromium exit
		defer time.AfterFunc(process.WaitDelay, func() { _ = process.Process.Kill() }).Stop()
		_, _ = process.Wait(), answers.Close()
	})

	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", Params{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", Params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.Do("Emulation.setFocusEmulationEnabled", Params{"enabled": true})
	b.Resize(1280, 800, false)
	return b
}

// call sends a command, and decodes its answer into result. It skips events.
func (b *Browser) call(method string, params Params, result any) {
	b.Helper()
	Must(b, b.try(method, params, result))
}

func (b *Browser) try(method string, params Params, result any) error {
	b.Helper()
	b.lastID++
	message, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  Params `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{b.lastID, method, params, b.session})
	Must(b, err)
	Must(b, b.answers.SetReadDeadline(time.Now().Add(2*time.Minute)))
	_, err = b.commands.Write(append(message, 0))
	for err == nil {
		if message, err = b.reader.ReadBytes(0); err != nil {
			break
		}
		var answer struct {
			ID            int
			Result, Error json.RawMessage
		}
		Must(b, json.Unmarshal(message[:len(message)-1], &answer))
		switch {
		case answer.ID != b.lastID:
		case answer.Error != nil:
			return fmt.Errorf("%s: %s", method, answer.Error)
		default:
			return json.Unmarshal(answer.Result, result)
		}
	}
	b.Fatalf("Chromium did not answer %s: %v\n%s", method, err, &b.log)
	return err
}

// Do sends a DevTools command whose answer is not needed.
func (b *Browser) Do(method string, params Params) {
	b.Helper()
	b.call(method, params, &struct{}{})
}

// Resize sets the size of the window, and whether it is a phone's.
func (b *Browser) Resize(width, height int, isPhone bool) {
	b.Helper()
	b.Do("Emulation.setDeviceMetricsOverride", Params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": isPhone})
	b.Do("Emulation.setTouchEmulationEnabled", Params{"enabled": isPhone})
}

// Open loads a page.
func (b *Browser) Open(address string) {
	b.Helper()
	b.Eval("window.isOldPage = true")
	b.Do("Page.navigate", Params{"url": address})
	b.Until(`!window.isOldPage && document.readyState === "complete"`)
}

// Eval returns the value of a JavaScript expression as text.
func (b *Browser) Eval(expression string) string {
	b.Helper()
	value, err := b.eval(expression)
	Must(b, err)
	return value
}

func (b *Browser) eval(expression string) (string, error) {
	b.Helper()
	var answer struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	// The block keeps these two shorthands, and the expression's own variables, out of the page.
	const shorthands = `const $ = s => document.querySelector(s), $$ = s => [...document.querySelectorAll(s)];`
	err := b.try("Runtime.evaluate", Params{"expression": "{" + shorthands + expression + "}", "returnByValue": true}, &answer)
	if answer.ExceptionDetails != nil {
		err = fmt.Errorf("%s: %s", expression, answer.ExceptionDetails)
	}
	return fmt.Sprint(answer.Result.Value), err
}

// Until waits for a JavaScript expression to be true, and fails with the page's text.
func (b *Browser) Until(expression string) {
	b.Helper()
	err := Eventually(func() error {
		value, err := b.eval(expression)
		if err == nil && value != "true" {
			err = fmt.Errorf("%s is still %s", expression, value)
		}
		return err
	})
	if err != nil {
		b.Fatalf("%v\n%s", err, b.Eval("document.body.innerText"))
	}
}

// centre scrolls an element into view, and returns its middle.
func (b *Browser) centre(selector string) (point Params) {
	b.Helper()
	const script = `const e = $(%q); e.scrollIntoView({block: "center"}); const r = e.getBoundingClientRect();
		JSON.stringify({x: r.x + r.width / 2, y: r.y + r.height / 2})`
	Must(b, json.Unmarshal([]byte(b.Eval(fmt.Sprintf(script, selector))), &point))
	return point
}

// Click clicks on an element with the mouse.
func (b *Browser) Click(selector string) {
	b.Helper()
	point := b.centre(selector)
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		b.Do("Input.dispatchMouseEvent", Params{"type": event, "x": point["x"], "y": point["y"], "button": "left", "clickCount": 1})
	}
}

// Tap touches an element with a finger.
func (b *Browser) Tap(selector string) {
	b.Helper()
	b.Do("Input.dispatchTouchEvent", Params{"type": "touchStart", "touchPoints": []Params{b.centre(selector)}})
	b.Do("Input.dispatchTouchEvent", Params{"type": "touchEnd", "touchPoints": []Params{}})
}

// Press presses the key Tab or Enter.
func (b *Browser) Press(key string) {
	b.Helper()
	character := map[string]rune{"Tab": '\t', "Enter": '\r'}[key]
	b.Do("Input.dispatchKeyEvent", Params{"type": "keyDown", "key": key, "windowsVirtualKeyCode": character, "text": string(character)})
	b.Do("Input.dispatchKeyEvent", Params{"type": "keyUp", "key": key, "windowsVirtualKeyCode": character})
}

// Clipboard returns what pasting into a text box gives.
func (b *Browser) Clipboard() string {
	b.Helper()
	b.Eval(`window.pasted = document.documentElement.appendChild(document.createElement("textarea")); pasted.focus()`)
	b.Do("Input.dispatchKeyEvent", Params{"type": "keyDown", "commands": []string{"paste"}})
	return b.Eval("pasted.remove(); pasted.value")
}

// Screenshot saves a picture of the window in the directory SCREENSHOTS, if that variable is set.
func (b *Browser) Screenshot(name string) {
	b.Helper()
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		var picture struct{ Data []byte }
		b.call("Page.captureScreenshot", nil, &picture)
		Must(b, os.WriteFile(filepath.Join(dir, name+".png"), picture.Data, 0o600))
	}
}
