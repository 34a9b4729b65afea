package testproc

import (
	"math/rand/v2"
	"net"
	"strconv"
)

// T is the part of testing.TB that FreePort needs.
type T interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// Ports come from below every system's ephemeral range, where no outgoing
// connection can take one while its server is down.
const (
	firstPort = 20000
	portCount = 6000
)

// FreePort reserves a loopback port until the end of the test.
//
// Caddy listens with SO_REUSEPORT, so two servers given one port would both
// start and split its traffic. The reservation is therefore a listener on a
// twin port, which excludes other processes too and ends with this one.
func FreePort(t T) string {
	t.Helper()
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		twin, err := net.Listen("tcp", Loopback(strconv.Itoa(port+portCount)))
		if err != nil {
			continue
		}
		t.Cleanup(func() { twin.Close() })
		if probe, err := net.Listen("tcp", Loopback(strconv.Itoa(port))); err == nil {
			probe.Close()
			return strconv.Itoa(port)
		}
	}
	t.Fatalf("found no free port from %d to %d", firstPort, firstPort+portCount-1)
	return ""
}

// Loopback returns the address of a port on this machine.
func Loopback(port string) string { return net.JoinHostPort("127.0.0.1", port) }
