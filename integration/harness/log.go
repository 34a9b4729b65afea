package harness

import (
	"encoding/json"
	"slices"
	"strings"
)

// LogEntry is one line of Caddy's JSON log.
type LogEntry struct {
	Level   string `json:"level"`
	Logger  string `json:"logger"`
	Message string `json:"msg"`
	// Line is the whole entry.
	Line string `json:"-"`
}

// Output returns all that the server has printed, over all its runs.
func (s *Server) Output() string {
	s.t.Helper()
	var all strings.Builder
	for _, run := range s.runs {
		all.WriteString(outputOf(s.t, run))
	}
	return all.String()
}

// Log returns the entries that contain every one of the words.
func (s *Server) Log(words ...string) []LogEntry {
	s.t.Helper()
	var entries []LogEntry
	for line := range strings.Lines(s.Output()) {
		entry := LogEntry{Line: line}
		lacks := func(word string) bool { return !strings.Contains(line, word) }
		if !slices.ContainsFunc(words, lacks) && json.Unmarshal([]byte(line), &entry) == nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

// AwaitLog waits for an entry that contains every one of the words.
func (s *Server) AwaitLog(words ...string) LogEntry {
	s.t.Helper()
	Eventually(s.t, "the log has "+strings.Join(words, " and "), func() bool { return len(s.Log(words...)) > 0 })
	return s.Log(words...)[0]
}

// shownLogBytes bounds the part of a log that a failed test prints.
const shownLogBytes = 4 << 10

func (s *Server) checkLog() {
	output := s.Output()
	for _, fault := range []string{"WARNING: DATA RACE", "panic: ", "panic serving", "fatal error: "} {
		if at := strings.Index(output, fault); at >= 0 {
			s.t.Errorf("Caddy reported a fault:\n%s", output[at:min(at+shownLogBytes, len(output))])
			return
		}
	}
	if s.t.Failed() && output != "" {
		s.t.Logf("Caddy's log ends:\n%s", output[max(0, len(output)-shownLogBytes):])
	}
}
