package pace_test

import (
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/protocol/pace"
)

type pipeWriter struct {
	http.ResponseWriter
	conn net.Conn
}

func (w pipeWriter) Write(p []byte) (int, error)        { return w.conn.Write(p) }
func (w pipeWriter) SetWriteDeadline(t time.Time) error { return w.conn.SetWriteDeadline(t) }

func TestOnlySlowReadersAreCutOff(t *testing.T) {
	const piece, pieces = 32 << 10, 1000
	for _, reader := range []struct {
		name  string
		pause func(n int) time.Duration
		// lasts is how long the writer goes on.
		lasts time.Duration
		cut   bool
	}{
		{"at the slowest rate", func(int) time.Duration { return time.Second / 2 }, 500 * time.Second, false},
		{"at half of that", func(int) time.Duration { return time.Second }, time.Minute, true},
		{"fast, then stalled", func(n int) time.Duration { return time.Duration(n/900) * time.Hour }, 30 * time.Second, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			server, client := net.Pipe()
			done := make(chan struct{})
			go func() {
				defer close(done)
				var err error
				for n, buffer := 0, make([]byte, piece); err == nil; n++ {
					time.Sleep(reader.pause(n))
					_, err = client.Read(buffer)
				}
			}()
			w, began := pace.Writer{ResponseWriter: pipeWriter{conn: server}}, time.Now()
			var err error
			for n, buffer := 0, make([]byte, piece); n < pieces && err == nil; n++ {
				_, err = w.Write(buffer)
			}
			if took := time.Since(began); (err != nil) != reader.cut || (took-reader.lasts).Abs() > 2*time.Second {
				t.Errorf("%s: %v after %v", reader.name, err, took)
			}
			server.Close()
			<-done
		})
	}
}
