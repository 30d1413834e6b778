// Package enginetest lets tests outside cmd/ run the engine in their own process, without building the command. A test
// makes a request from a lab world with NewRequest, and passes it to Verify or Run. The request's clock skips pauses,
// so a wait takes no real time.
package enginetest

import (
	"cmp"
	"context"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/cmd/internal/engine"
	"github.com/rollcall/rollcall/cmd/internal/gate"
	"github.com/rollcall/rollcall/internal/forge/github"
	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/verify"
)

// Clock is a clock that skips pauses. Its timers fire at once, and its time is the real time plus the length of every
// timer that it has made.
type Clock struct {
	clock.RealClock
	skipped atomic.Int64
}

// Now implements clock.Clock.
func (c *Clock) Now() time.Time { return time.Now().Add(c.Skipped()) }

// NewTimer implements clock.Clock.
func (c *Clock) NewTimer(d time.Duration) clock.Timer {
	c.skipped.Add(int64(d))
	return c.RealClock.NewTimer(0)
}

// Skipped is the sum of the pauses so far.
func (c *Clock) Skipped() time.Duration { return time.Duration(c.skipped.Load()) }

// Request is the engine's request. The engine is internal to the command, so tests elsewhere name it through this alias.
type Request = engine.Request

// Result is the engine's result.
type Result = engine.Result

// NewRequest returns the request that the command would build from the world's environment variables. The request has
// no timeout, so it reads once and does not wait.
func NewRequest(w *lab.World) engine.Request {
	vars := maps.Clone(w.Env)
	return engine.Request{
		Sources: sources.Options{
			Workspace: vars["ROLLCALL_WORKSPACE"],
			Address:   vars["ROLLCALL_TFC_ADDRESS"],
			State:     vars["ROLLCALL_STATE"],
			Dir:       w.Dir,
			Env:       vars,
			Job:       github.ReadJob(vars),
			Network:   httpx.Network{Clock: &Clock{}},
			AWSConfig: func(context.Context, ...func(*config.LoadOptions) error) (aws.Config, error) {
				credentials := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
					return aws.Credentials{AccessKeyID: vars["AWS_ACCESS_KEY_ID"], SecretAccessKey: vars["AWS_SECRET_ACCESS_KEY"]}, nil
				})
				return aws.Config{Region: "eu-west-1", BaseEndpoint: new(vars["AWS_ENDPOINT_URL"]), Credentials: credentials}, nil
			},
		},
	}
}

// Gate returns a gate that posts to the GitHub that the request's variables name, using the request's network.
func Gate(t lab.T, request engine.Request) *gate.Gate {
	t.Helper()
	network := request.Sources.Network.WithDefaults()
	forge, err := github.New(request.Sources.Env, network)
	lab.Must(t, err)
	return &gate.Gate{
		Forge:     forge,
		Configure: func(*gate.Settings, string, []byte) error { return nil },
		Settings:  gate.Settings{Policy: request.Policy},
		Clock:     network.Clock,
		Retry:     network.Retry(),
		Warn:      func(error) {},
	}
}

// Verify runs a request to its end, and publishes nothing.
func Verify(t *testing.T, request Request) Result {
	t.Helper()
	verification, err := engine.New(request)
	lab.Must(t, err)
	defer verification.Close()
	return verification.Run(t.Context())
}

// Run runs a request to its end, and publishes the result if the request has a gate. It returns an error if the request
// is invalid or if publishing fails.
func Run(ctx context.Context, request engine.Request) (verify.Report, error) {
	verification, err := engine.New(request)
	if err != nil {
		return verify.Report{}, err
	}
	defer verification.Close()
	return verification.Publish(ctx, verification.Run(ctx))
}

// ExitCode is the command's exit code for what Run returned.
func ExitCode(report verify.Report, err error) int {
	if err != nil {
		return cmp.Or(report.Verdict.ExitCode(), verify.Unknown.ExitCode())
	}
	return report.Verdict.ExitCode()
}
