//go:build e2e && linux

package e2e

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall/test/lab"
)

const largeStateBytes = 250_000_000

// largeState grows the recorded state of one healthy release. It is written straight to a file, since
// Linux counts this process's peak memory in that of its children.
type largeState struct {
	*bufio.Writer
	file    *os.File
	random  *rand.ChaCha8
	release map[string]json.RawMessage
}

// stateShape says what makes a state large.
type stateShape struct {
	name string
	// kind is the type of the added resources. Without one, the release's metadata grows instead.
	kind string
	// blob is the size of the random attribute in each.
	blob int
}

var stateShapes = []stateShape{
	{name: "small resources", kind: "aws_route53_record", blob: 40},
	{name: "five huge attributes", kind: "aws_s3_object", blob: largeStateBytes / 5},
	{name: "one huge attribute", kind: "aws_s3_object", blob: largeStateBytes},
	{name: "release metadata"},
}

func (s *largeState) printf(format string, args ...any) { _, _ = fmt.Fprintf(s, format, args...) }

// blob writes random base64, which is the text that compresses least.
func (s *largeState) blob(size int) {
	encoder := base64.NewEncoder(base64.StdEncoding, s)
	_, _ = io.CopyN(encoder, s.random, int64(size/4*3))
	_ = encoder.Close()
}

func (s *largeState) full() bool {
	written, _ := s.file.Seek(0, io.SeekCurrent)
	return written+int64(s.Buffered()) >= largeStateBytes
}

// releaseAttributes writes the release's, with notes in its metadata if that is the shape.
func (s *largeState) releaseAttributes(shape stateShape) {
	text, _ := json.Marshal(s.release)
	before, after, _ := strings.Cut(string(text), `"metadata":{`)
	s.printf(`%s"metadata":{"notes_of_size":"`, before)
	if shape.kind == "" {
		s.blob(largeStateBytes)
	}
	s.printf(`",%s`, after)
}

// added writes resources until the file is full. opening takes the type and a number. One in a
// hundred is closed by sensitive, and the rest by plain.
func (s *largeState) added(shape stateShape, opening, plain, sensitive string) {
	for i := 0; shape.kind != "" && !s.full(); i++ {
		s.printf(opening, shape.kind, i)
		s.printf(`{"id":"Z1_host-%[1]d.example.test_A","name":"host-%[1]d.example.test","type":"A","ttl":300,"alias":[],`+
			`"records":["10.0.0.1"],"zone_id":"Z0123456789ABCDEFGHIJ","health_check_id":"","set_identifier":null,`+
			`"tags":{"team":"platform","environment":"production"},"content":"`, i)
		s.blob(shape.blob)
		closing := plain
		if i%100 == 0 {
			closing = sensitive
		}
		s.printf(`"}%s`, closing)
	}
}

func (s *largeState) raw(shape stateShape) {
	s.printf(`{"version":4,"lineage":"l","resources":[{"mode":"managed","type":"helm_release","name":"app","instances":[{"attributes":`)
	s.releaseAttributes(shape)
	s.printf(`}]}`)
	s.added(shape, `,{"mode":"managed","type":%q,"name":"r%d","instances":[{"schema_version":0,"attributes":`,
		`,"sensitive_attributes":[]}]}`, `,"sensitive_attributes":[[{"type":"get_attr","value":"content"}]]}]}`)
	s.printf("]}\n")
}

func (s *largeState) shown(shape stateShape) {
	s.printf(`{"format_version":"1.0","values":{"root_module":{"resources":[` +
		`{"address":"helm_release.app","mode":"managed","type":"helm_release","name":"app","values":`)
	s.releaseAttributes(shape)
	s.printf(`}`)
	s.added(shape, `,{"address":"%[1]s.r%[2]d","mode":"managed","type":%[1]q,"name":"r%[2]d","values":`,
		`,"sensitive_values":{"tags":{}}}`, `,"sensitive_values":{"content":true}}`)
	s.printf("]}}}\n")
}

func (s *largeState) plan(shape stateShape) {
	s.printf(`{"format_version":"1.2","timestamp":%q,"planned_values":{},"resource_changes":[`+
		`{"address":"helm_release.app","mode":"managed","type":"helm_release","name":"app","change":{"actions":["no-op"],"after":`,
		time.Now().Format(time.RFC3339))
	s.releaseAttributes(shape)
	s.printf(`}}`)
	s.added(shape, `,{"address":"%[1]s.r%[2]d","mode":"managed","type":%[1]q,"name":"r%[2]d","change":{"actions":["no-op"],"after":`,
		`,"after_sensitive":{"tags":{}}}}`, `,"after_sensitive":{"content":true}}}`)
	s.printf("]}\n")
}

func writeLargeState(w *lab.World, recorded []byte, write func(*largeState)) string {
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct{ Attributes map[string]json.RawMessage }
		}
	}
	lab.Must(w, json.Unmarshal(recorded, &state))
	file, err := os.Create(filepath.Join(w.Home, "large.json"))
	lab.Must(w, err)
	s := &largeState{Writer: bufio.NewWriter(file), file: file, random: rand.NewChaCha8([32]byte{})}
	for _, resource := range state.Resources {
		if resource.Type == "helm_release" {
			s.release = resource.Instances[0].Attributes
		}
	}
	write(s)
	lab.Must(w, s.Flush())
	lab.Must(w, file.Close())
	return file.Name()
}

// BenchmarkLargeState reports the peak memory of a passing verification.
func BenchmarkLargeState(b *testing.B) {
	for _, shape := range stateShapes {
		for _, input := range []struct {
			name, arguments string
			write           func(*largeState, stateShape)
		}{
			{name: "raw file", arguments: `--workspace "" --state "$1"`, write: (*largeState).raw},
			{name: "shown on stdin", arguments: `--workspace "" --state - <"$1"`, write: (*largeState).shown},
			{name: "raw from HCP", write: (*largeState).raw},
			{name: "plan", arguments: `--plan "$1"`, write: (*largeState).plan},
		} {
			b.Run(shape.name+"/"+input.name, func(b *testing.B) {
				const recording = "incident-3-cured"
				w := lab.NewWorld(b)
				w.Replay(recording)
				file := writeLargeState(w, w.Restore(recording).State, func(s *largeState) { input.write(s, shape) })
				if input.arguments == "" {
					w.Proxies["archivist"].Serve(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
						http.ServeFile(reply, r, file)
					}))
				}
				binary, err := lab.Binary()
				lab.Must(b, err)
				var peak int64
				for b.Loop() {
					command := w.Command("sh", "-c", `exec "$0" verify --dir infra `+input.arguments, binary, file)
					if out, err := command.CombinedOutput(); err != nil {
						b.Fatalf("%v\n%.2000s", err, out)
					}
					peak = max(peak, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
				}
				b.ReportMetric(float64(peak)/1024, "peak-MB")
			})
		}
	}
}
