package command

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

const redrawInterval = 200 * time.Millisecond

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// progress is one line on standard error that is redrawn, if that is a terminal.
type progress struct {
	mu    sync.Mutex
	on    bool
	drawn time.Time
	width int
}

func newProgress() *progress { return &progress{on: isTerminal(os.Stderr)} }

func (p *progress) show(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.on && time.Since(p.drawn) >= redrawInterval {
		p.drawn, p.width = time.Now(), max(p.width, len(line))
		fmt.Fprintf(os.Stderr, "\r%-*s", p.width, line)
	}
}

// clear removes the line for good.
func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.on && p.width > 0 {
		fmt.Fprintf(os.Stderr, "\r%*s\r", p.width, "")
	}
	p.on = false
}

// meteredReader shows how much has been read.
type meteredReader struct {
	source   io.Reader
	progress *progress
	verb     string
	// total is 0 if it is not known.
	read, total uint64
	// failed hears of any error but the end.
	failed func(error)
}

func (m *meteredReader) Read(p []byte) (int, error) {
	n, err := m.source.Read(p)
	if err != nil && err != io.EOF {
		m.failed(err)
	}
	m.read += uint64(n)
	line := m.verb + ": " + humanize.Bytes(m.read)
	if m.total > 0 {
		line += " of " + humanize.Bytes(m.total)
	}
	m.progress.show(line)
	return n, err
}
