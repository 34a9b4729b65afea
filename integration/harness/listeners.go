package harness

import (
	"bufio"
	"fmt"
	"net/netip"
	"os"
	"strings"
)

// awaitOldListeners waits until only the new config accepts connections. Caddy
// reports a reload as done while the old config's listeners are still closing,
// and Linux resets a connection that it has handed to one of those.
func (s *Server) awaitOldListeners() {
	s.t.Helper()
	Eventually(s.t, "the old config's listeners close", func() bool {
		return countListeners(s.Addr) <= 1 && countListeners(s.AdminAddr) <= 1
	})
}

// countListeners counts the TCP listeners on an address's port. It finds none on
// a system without Linux's /proc.
func countListeners(address string) (count int) {
	table, err := os.Open("/proc/net/tcp")
	if err != nil {
		return 0
	}
	defer table.Close()
	const listening = "0A"
	port := fmt.Sprintf(":%04X", netip.MustParseAddrPort(address).Port())
	rows := bufio.NewScanner(table)
	rows.Scan() // The first row has the headings.
	for rows.Scan() {
		columns := strings.Fields(rows.Text())
		local, state := columns[1], columns[3]
		if state != listening {
			break // The listeners come first, and the connections can be many.
		}
		if strings.HasSuffix(local, port) {
			count++
		}
	}
	return count
}
