package lab

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"syscall"
)

// The lab's ports are below those that Linux gives to outgoing connections, one of which could otherwise take a port
// between FreeAddress and the caller's listening.
const lowestPort, portCount = 12000, 18000

var (
	// firstPort is random, so that test binaries which run at the same time seldom try the same ports.
	firstPort  = rand.Int64N(portCount)
	portsTried atomic.Int64
)

// FreeAddress returns a loopback address that nothing listens on. It takes ports in order, so two callers never get the same one.
func FreeAddress() (string, error) {
	// A process that another test started now would inherit the trial listener, and hold the port after it is closed here.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()

	const attempts = 100
	var err error
	for range attempts {
		port := lowestPort + (firstPort+portsTried.Add(1))%portCount
		address := net.JoinHostPort("127.0.0.1", strconv.FormatInt(port, 10))
		var listener net.Listener
		if listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", err
}
