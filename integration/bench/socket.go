package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// socketCases compares a WebSocket's echoes through the gate and the bare proxy.
func socketCases(s *session, _ options) (cases []*benchCase) {
	app := httptest.NewServer(http.HandlerFunc(echoFrames))
	s.Cleanup(app.Close)
	server := s.startCaddy(harness.Site(fmt.Sprintf(`
		handle /bare {
			reverse_proxy %s
		}
		handle /gate {
			arcs_gate seats %d {
				user {header.X-User}
			}
			reverse_proxy %[1]s
		}`, app.URL, gateClients)))
	server.fillSeats(gateClients, visitTo("/gate"), "")

	echoes := func(name, path string, size uint16) *benchCase {
		c := server.newCase(fmt.Sprintf("%s, %d bytes", name, size))
		frame := binaryFrame(size)
		for n := range gateClients {
			upgrade := harness.Visit(userName(n), path)
			upgrade.Header["Connection"], upgrade.Header["Upgrade"] = "Upgrade", "websocket"
			c.clients = append(c.clients, &socketClient{
				scriptClient: scriptClient{addr: server.addr},
				upgrade:      server.exchange(upgrade, "").request,
				frame:        frame,
				echo:         make([]byte, len(frame)),
			})
		}
		return c
	}
	for _, size := range []uint16{128, 60_000} {
		cases = append(cases, against(echoes("bare WebSocket", "/bare", size), echoes("gated WebSocket", "/gate", size))...)
	}
	return cases
}

// binaryFrame is a client's message of at least 126 bytes.
func binaryFrame(size uint16) []byte {
	const finalBinary, maskedWithLength16, maskSize = 0x82, 0xfe, 4
	header := binary.BigEndian.AppendUint16([]byte{finalBinary, maskedWithLength16}, size)
	return append(header, bytes.Repeat([]byte{'x'}, maskSize+int(size))...)
}

// echoFrames sends frames back as they come. Decoding them, here or in the
// client, would cost more than proxying and pull the ratio towards 1.
func echoFrames(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") == "" {
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	_, _ = io.Copy(conn, conn) // The client checks the echo.
}

// socketClient sends one message after another, and waits for each echo.
type socketClient struct {
	scriptClient
	upgrade, frame, echo []byte
}

func (c *socketClient) connect() error {
	if err := c.scriptClient.connect(); err != nil {
		return err
	}
	if _, err := c.conn.Write(c.upgrade); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return fmt.Errorf("the upgrade got %s", response.Status)
	}
	return nil
}

func (c *socketClient) call() error {
	if _, err := c.conn.Write(c.frame); err != nil {
		return err
	}
	if _, err := io.ReadFull(c.conn, c.echo); err != nil {
		return err
	}
	if !bytes.Equal(c.echo, c.frame) {
		return errors.New("the echo differs from the message")
	}
	return nil
}
