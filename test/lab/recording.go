package lab

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollcall/rollcall/test/standin"
)

// Recording is one moment of a scenario on the real lab: what was merged, the state that
// Terraform wrote, and what the API server answered.
type Recording struct {
	// Root names the file under testdata/roots that was merged, and Merged says when.
	Root   string           `json:"root,omitempty"`
	Merged time.Time        `json:"merged,omitzero"`
	State  json.RawMessage  `json:"state"`
	EKS    []standin.Object `json:"eks,omitempty"`
	*standin.Tape
}

// useTape points rollcall at a cluster named lab that is served from a tape.
func (w *World) useTape(tape *standin.Tape) {
	if w.Proxies["kube"] == nil {
		w.Env["KUBECONFIG"] = w.File("tape.kubeconfig", Kubeconfig("lab", "server: "+w.Serve("kube", tape), ""))
	}
	w.Tape = tape
	w.Proxies["kube"].Serve(tape)
}

// ReaderProxy passes requests to the API server as the reader.
func (s *Scenario) ReaderProxy() http.Handler { return s.proxyAs(s.Cluster.Reader) }

func (s *Scenario) proxyAs(kubeconfig string) http.Handler {
	s.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	Must(s, err)
	server, err := url.Parse(config.Host)
	Must(s, err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // it would report each watch that its client ends
	proxy.Transport, err = rest.TransportFor(config)
	Must(s, err)
	return proxy
}

// Record runs verify through a recorder. With RECORD set it saves the recording under a name.
func (s *Scenario) Record(name string, recording Recording, verify func()) {
	s.Helper()
	recording.Tape = &standin.Tape{}
	s.useTape(recording.Tape)
	s.Proxies["kube"].Serve(recording.Record(s.ReaderProxy()))
	verify()
	if os.Getenv("RECORD") == "" {
		return
	}
	data, err := json.Marshal(recording)
	Must(s, err)
	// A line for each reply keeps the file small and its history readable.
	data = append(bytes.ReplaceAll(data, []byte(`},"/`), []byte("},\n\"/")), '\n')
	Must(s, os.WriteFile(filepath.Join(Root(), "testdata", "recordings", name+".json"), data, 0o600))
}

// PublishIncident publishes the module and the chart that the roots under testdata/roots/remote-incident use.
func (w *World) PublishIncident() {
	w.Helper()
	w.PublishModule("release", "1.0.0", Files{"main.tf": Testdata(w, "modules/release/main.tf")})
	w.PublishChart(Chart(w, "app", "app"))
}

// Replay puts the world in the state that a recording holds. If that has a root, it is merged and
// applied, and Replay returns its pull request.
func (w *World) Replay(name string) *standin.Pull {
	w.Helper()
	recording := w.Restore(name)
	if recording.Root == "" {
		return nil
	}
	files := w.foundation()
	files["infra/main.tf"] = Testdata(w, "roots/"+recording.Root+".tf")
	pull := w.mergeAt(recording.Merged, filepath.Base(recording.Root), files)
	w.HCP.AddRun(standin.Run{Commit: pull.Merged, At: recording.Merged})
	return pull
}

// Restore gives the cluster, the state and EKS what a recording holds, and leaves git and the runs alone.
func (w *World) Restore(name string) Recording {
	w.Helper()
	var recording Recording
	Must(w, json.Unmarshal([]byte(Testdata(w, "recordings/"+name+".json")), &recording))
	w.useTape(recording.Tape)
	w.HCP.SetState(recording.State)
	w.EKS.Update(func() { w.EKS.Groups = recording.EKS })
	w.Env["ROLLCALL_WORKSPACE"] = standin.Workspace
	return recording
}
