package postgres

import (
	"net"
	"syscall"
	"testing"
)

func TestKeepalivesReachTheSocket(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for _, c := range []struct {
		query               string
		level, option, want int
	}{
		{"", syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, 1},
		{"keepalives=0&keepalives_idle=7", syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, 0},
		{"keepalives_idle=7", syscall.IPPROTO_TCP, syscall.TCP_KEEPIDLE, 7},
		{"keepalives_interval=6", syscall.IPPROTO_TCP, syscall.TCP_KEEPINTVL, 6},
		{"keepalives_count=5", syscall.IPPROTO_TCP, syscall.TCP_KEEPCNT, 5},
	} {
		config, err := Config{URL: "postgres://" + listener.Addr().String() + "?" + c.query}.parse()
		if err != nil {
			t.Fatal(err)
		}
		conn, err := config.DialFunc(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		socket, err := conn.(*net.TCPConn).File()
		conn.Close()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := syscall.GetsockoptInt(int(socket.Fd()), c.level, c.option); got != c.want || err != nil {
			t.Errorf("%q gave %d and %v, want %d", c.query, got, err, c.want)
		}
		socket.Close()
	}
}
