package sources_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/cmd/enginetest"
	"github.com/rollcall/rollcall/internal/evidence"
	"github.com/rollcall/rollcall/sources"
	"github.com/rollcall/rollcall/test/lab"
	"github.com/rollcall/rollcall/test/standin"
)

// stored is a recorded deployment whose state is in an http backend.
type stored struct {
	*lab.World
	t       *testing.T
	server  *standin.StateServer
	address string
	state   []byte
}

var anHourAgo = time.Now().Add(-time.Hour).Truncate(time.Second)

func newStored(t *testing.T, server *standin.StateServer) stored {
	t.Parallel()
	s := stored{World: lab.NewWorld(t), t: t, server: server}
	s.Replay("incident-3-cured")
	s.state = s.Restore("incident-3-cured").State
	server.Set(s.state, anHourAgo)
	s.address, s.Dir = s.Serve("state", server)+"/app", filepath.Join(s.Checkout, "infra")
	s.Env["ROLLCALL_WORKSPACE"] = ""
	s.Env["TF_HTTP_USERNAME"], s.Env["TF_HTTP_PASSWORD"] = standin.StateUser, standin.StatePassword
	s.declare(`backend "http" { address = %q }`, s.address)
	return s
}

func block(format string, args ...any) lab.Files {
	return lab.Files{"infra/backend.tf": "terraform {\n" + fmt.Sprintf(format, args...) + "\n}\n"}
}

func (s stored) declare(format string, args ...any) { lab.Write(s, s.Checkout, block(format, args...)) }

func (s stored) options() sources.Options { return enginetest.NewRequest(s.World).Sources }

func (s stored) open(options sources.Options) *sources.Reader {
	s.Helper()
	reader, err := sources.Open(options)
	lab.Must(s, err)
	s.Cleanup(reader.Close)
	return reader
}

func (s stored) read(options sources.Options) *evidence.Evidence {
	s.Helper()
	return s.open(options).Read(s.t.Context(), sources.Snapshot{}, evidence.Everything()).Evidence()
}

func (s stored) isRead(options sources.Options) {
	s.Helper()
	if state := s.read(options).State; !state.WasRead() || len(state.Releases) != 1 {
		s.Fatalf("the state was not read: %+v", state.ReadStatus)
	}
}

func (s stored) isRefused(options sources.Options, cause string) {
	s.Helper()
	if problem := s.read(options).State.Problem; problem == nil || !strings.Contains(problem.Summary, cause) || problem.Hint == "" {
		s.Fatalf("got %+v, want %q with a remedy", problem, cause)
	}
}

func (s stored) requests(proxy string) int {
	seen, _ := s.Proxies[proxy].Counts()
	return seen
}

func TestAPollAsksTheBackendOnceAndSeesANewState(t *testing.T) {
	for name, c := range map[string]struct {
		server    *standin.StateServer
		downloads int
		written   time.Time
	}{
		"with an ETag":     {server: &standin.StateServer{}, downloads: 1, written: anHourAgo},
		"with only a date": {server: &standin.StateServer{NoETag: true}, downloads: 1, written: anHourAgo},
		"with neither":     {server: &standin.StateServer{NoETag: true, NoDate: true}, downloads: 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStored(t, c.server)
			reader := s.open(s.options())
			first := reader.Read(t.Context(), sources.Snapshot{}, evidence.Everything())
			s.Proxies["kube"].InjectAt("", path("/deployments"))
			ev := reader.Read(t.Context(), first, evidence.Scope{}).Evidence()
			if s.requests("state") != 3 || s.server.Downloads() != c.downloads || s.requests("kube") != 0 {
				t.Errorf("%d requests, %d downloads, %d to the cluster", s.requests("state"), s.server.Downloads(), s.requests("kube"))
			}
			if !ev.State.Written.Equal(c.written) || !ev.Branch.OnBranch || !slices.Contains(ev.Tokens, standin.StatePassword) {
				t.Errorf("written at %s, with the branch %+v", ev.State.Written, ev.Branch)
			}
			// Two writes have one date, which cannot tell them apart.
			snapshot, now := first, time.Now()
			for _, release := range []string{"second", "third"} {
				s.server.Set([]byte(strings.ReplaceAll(string(s.state), `"metrics"`, `"`+release+`"`)), now)
				snapshot = reader.Read(t.Context(), snapshot, evidence.Scope{})
				if got := snapshot.Evidence().State.Releases[0].Name; got != release {
					t.Errorf("the state has the release %s, want %s", got, release)
				}
			}
		})
	}
}

func TestAStateThatCannotBeConfirmedIsNotEvidence(t *testing.T) {
	s := newStored(t, &standin.StateServer{})
	s.Proxies["state"].Inject("403", 1, -1)
	s.isRefused(s.options(), "403")

	s.Proxies["state"].InjectAt("", func(*http.Request) bool {
		s.state = append(s.state, ' ')
		s.server.Set(s.state, time.Now())
		return true
	})
	s.isRefused(s.options(), "kept changing")
}

func TestTheBackendBlockYieldsToEveryFlagThatWorkedWithoutIt(t *testing.T) {
	s := newStored(t, &standin.StateServer{})
	releases, workspace, file := s.options(), s.options(), s.options()
	releases.Releases, workspace.Workspace, file.State = []string{"platform/metrics"}, standin.Workspace, s.File("state", string(s.state))
	if ev := s.read(releases); ev.State.Skipped == "" || ev.Branch.Skipped == "" || len(ev.Releases) != 1 {
		t.Errorf("--release alone read the state %+v and the branch %+v", ev.State.ReadStatus, ev.Branch.ReadStatus)
	}
	s.isRead(workspace)
	s.isRead(file)
	if n := s.requests("state"); n > 0 {
		t.Errorf("the backend was asked %d times", n)
	}
	s.declare(`backend "consul" {}`)
	if _, err := sources.Open(s.options()); err == nil || !strings.Contains(err.Error(), "terraform state pull") {
		t.Errorf("another backend gave %v", err)
	}
}

func TestAnUntrustedBlockReachesOnlyTheHostsThatTheOperatorNamed(t *testing.T) {
	s := newStored(t, &standin.StateServer{})
	options := s.options()
	options.Untrusted = true
	s.isRefused(options, "not trusted to choose")
	if n := s.requests("state"); n > 0 {
		t.Errorf("the host was asked %d times", n)
	}
	listed, byURL := options, options
	listed.TrustedHosts, byURL.State = []string{strings.TrimSuffix(s.address, "/app")}, s.address
	s.isRead(listed)
	s.isRead(byURL)

	organization, workspace, _ := strings.Cut(standin.Workspace, "/")
	hcp := options.Address
	s.declare("cloud {\nhostname = %q\norganization = %q\nworkspaces { name = %q }\n}", hcp, organization, workspace)
	options.Address = ""
	s.isRefused(options, "not trusted to choose")
	if n := s.requests("hcp"); n > 0 {
		t.Errorf("the host was asked %d times", n)
	}
	options.Env["TFE_ADDRESS"] = hcp
	s.isRead(options)
	delete(options.Env, "TFE_ADDRESS")
	options.Untrusted = false
	s.isRefused(options, "No token was found")
}

func TestAnUntrustedBlockReadsNoFileOutsideTheRepository(t *testing.T) {
	s := newStored(t, &standin.StateServer{})
	outside := s.File("outside.tfstate", string(s.state))
	lab.Must(t, os.Symlink(outside, filepath.Join(s.Dir, "link")))
	lab.Write(t, s.Checkout, lab.Files{"inside": string(s.state)})
	untrusted := s.options()
	untrusted.Untrusted = true
	for name, cause := range map[string]string{
		outside: "outside the repository", "../../home/outside.tfstate": "outside the repository", "link": "escapes",
	} {
		s.declare(`backend "local" { path = %q }`, name)
		s.isRead(s.options())
		s.isRefused(untrusted, cause)
	}
	s.declare(`backend "local" { path = "../inside" }`)
	s.isRead(untrusted)
}

func TestTheBlockMayComeFromGit(t *testing.T) {
	s := newStored(t, &standin.StateServer{})
	fromGit := func() sources.Options {
		options := s.options()
		options.Untrusted, options.TrustedHosts = true, []string{s.address}
		base, err := sources.OpenBaseBranch(t.Context(), options, evidence.Workspace{})
		lab.Must(t, err)
		t.Cleanup(base.Close)
		options.RootFiles, err = base.RootFiles()
		lab.Must(t, err)
		s.declare(`backend "consul" {}`)
		return options
	}
	s.Merge("Use a backend", block(`backend "http" { address = %q }`, s.address))
	s.isRead(fromGit())

	s.Git("checkout", ".")
	committed := block(`backend "local" { path = "state.json" }`)
	committed["infra/state.json"] = string(s.state)
	s.Merge("Commit the state", committed)
	s.isRead(fromGit())
}
