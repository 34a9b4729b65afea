package manage

import (
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

func TestWhySuggestsOnlyWhatWouldHelp(t *testing.T) {
	now := time.Now()
	polls := []Request{{Path: "/poll", Count: 9, Last: now}}
	for name, c := range map[string]struct {
		kept    Kept
		byInput bool
		want    string
	}{
		"a page that polls":       {Kept{Requests: polls, Pages: 1, Input: now.Add(-time.Hour)}, false, "`activity input`"},
		"a person at that page":   {Kept{Requests: polls, Pages: 1, Input: now.Add(-time.Second)}, false, ""},
		"a poll with no page":     {Kept{Requests: polls}, false, "`passive /poll`"},
		"another client":          {Kept{Requests: polls, Pages: 1}, true, "`passive /poll`"},
		"a socket that talks":     {Kept{Streams: []Stream{{Path: "/ws", Heard: now}}}, false, "`passive /ws`"},
		"a silent socket":         {Kept{Streams: []Stream{{Path: "/ws"}}}, false, ""},
		"a poll that is passive":  {Kept{Requests: []Request{{Path: "/poll", Count: 9, Last: now, Passive: true}}}, false, ""},
		"a path that is not safe": {Kept{Requests: []Request{{Path: "/a }*", Count: 9, Last: now}}}, false, ""},
	} {
		c.kept.State = rules.Current
		if got := c.kept.advise(c.byInput); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: the advice is %q, want %q", name, got, c.want)
		}
	}
}
