package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/rollcall/rollcall/verify"
)

// Service is a running rollcall serve.
type Service struct {
	T
	// Address is where it listens, and Token what Get sends it.
	Address, Token string
	Log            Log
	// Process is nil for a service that runs inside the test.
	Process *exec.Cmd
}

// Log is a buffer that can be read while it is written.
type Log struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (l *Log) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(data)
}

func (l *Log) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.String()
}

// NewService returns a service that is yet to be started, and the arguments that start it on a targets
// file. In that, $REPO stands for the world's remote.
func (w *World) NewService(targets string) (*Service, []string) {
	w.Helper()
	address, err := FreeAddress()
	Must(w, err)
	file := w.File("targets.yaml", strings.ReplaceAll(targets, "$REPO", w.Remote))
	return &Service{T: w.T, Address: address}, []string{"serve", "--targets", file, "--listen", address}
}

// StartService runs the binary, away from the checkout.
func (w *World) StartService(targets string, more ...string) *Service {
	w.Helper()
	binary, err := Binary()
	Must(w, err)
	s, args := w.NewService(targets)
	s.Process = w.Command(binary, append(args, more...)...)
	s.Process.Dir, s.Process.Stderr = w.Home, &s.Log
	Must(w, s.Process.Start())
	w.Cleanup(func() { s.Stop(syscall.SIGTERM) })
	s.AwaitReady()
	return s
}

// Stop signals the process and waits for its end.
func (s *Service) Stop(signal syscall.Signal) {
	_ = s.Process.Process.Signal(signal) // it may have ended
	_ = s.Process.Wait()
}

// Send makes a request, with headers as names and values. Its status is 0 if there was no answer.
func (s *Service) Send(method, path, body string, headers ...string) (status int, answer string) {
	s.Helper()
	req, err := http.NewRequestWithContext(context.Background(), method, "http://"+s.Address+path, strings.NewReader(body))
	Must(s, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host, req.Close = req.Header.Get("Host"), true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	Must(s, err)
	return resp.StatusCode, string(data)
}

// Get returns an answer that must be a success.
func (s *Service) Get(path string) string {
	s.Helper()
	status, answer := s.Send(http.MethodGet, path, "", "Authorization", "Bearer "+s.Token)
	if status != http.StatusOK {
		s.Fatalf("GET %s: %d %s\n%s", path, status, answer, &s.Log)
	}
	return answer
}

// Until waits for a condition, and fails with the service's log.
func (s *Service) Until(what string, holds func() bool) {
	s.Helper()
	Must(s, Eventually(func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("still waiting for %s:\n%s", what, &s.Log)
	}))
}

// AwaitReady waits for the readiness probe.
func (s *Service) AwaitReady() {
	s.Helper()
	s.Until("readiness", func() bool {
		status, _ := s.Send(http.MethodGet, "/readyz", "")
		return status == http.StatusOK
	})
}

// Report returns a target's newest report.
func (s *Service) Report(target string) (report verify.Report) {
	s.Helper()
	Must(s, json.Unmarshal([]byte(s.Get("/api/v1/targets/"+target)), &report))
	return report
}

// Await waits for a report with a verdict, whose JSON has each of the texts.
func (s *Service) Await(target string, verdict verify.Verdict, texts ...string) (report verify.Report) {
	s.Helper()
	s.Until(fmt.Sprintf("%s to be %s with %q", target, verdict, texts), func() bool {
		answer := s.Get("/api/v1/targets/" + target)
		report = verify.Report{}
		Must(s, json.Unmarshal([]byte(answer), &report))
		for _, text := range texts {
			if !strings.Contains(answer, text) {
				return false
			}
		}
		return report.Verdict == verdict
	})
	return report
}

// Metric returns the sum of the series that start with a prefix.
func (s *Service) Metric(prefix string) (sum float64) {
	s.Helper()
	for line := range strings.Lines(s.Get("/metrics")) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			Must(s, err)
			sum += value
		}
	}
	return sum
}
