package main

import (
	"net"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// startDistance returns an address that leads to a server as if a round trip to it took this long.
func (s *session) startDistance(server string, roundTrip time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(s, err)
	s.Cleanup(func() { listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", server)
			if err != nil {
				near.Close()
				continue
			}
			go forwardLate(near, far, roundTrip/2)
			go forwardLate(far, near, roundTrip/2)
		}
	}()
	return listener.Addr().String()
}

// forwardLate goes on reading while earlier data is on its way, so that the delays do not add up.
func forwardLate(from, to net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	defer close(packets)
	go func() {
		defer to.Close()
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // The other direction notices a closed connection.
		}
	}()
	buffer := make([]byte, 64<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		packets <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
	}
}
