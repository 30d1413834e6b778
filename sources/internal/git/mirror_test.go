package git

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/httpx"
	"github.com/rollcall/rollcall/test/lab"
)

func TestAServerThatSaysNothingDoesNotKeepTheMirror(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	lab.Must(t, err)
	defer func() { _ = listener.Close() }()
	mirror := NewMirror("git://" + listener.Addr().String() + "/a.git")
	defer mirror.Close(t.Context())
	for range 2 {
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			_, err := mirror.Sync(ctx, "", time.Now(), httpx.Network{}.WithDefaults(), nil)
			ended <- err
		}()
		connection, err := listener.Accept()
		lab.Must(t, err)
		t.Cleanup(func() { _ = connection.Close() })
		cancel()
		if <-ended == nil {
			t.Error("got no error")
		}
	}
}
