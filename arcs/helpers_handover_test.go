package arcs_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

func describeWords(words ...string) string {
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// labelled is empty if the value is.
func labelled[T comparable](name string, value T) string {
	if value == *new(T) {
		return ""
	}
	return fmt.Sprintf("%s=%v", name, value)
}

// describeAnswer gives what a result has beside its code and its binding.
func describeAnswer(r arcs.Result) string {
	var words []string
	if w := r.Work; w != nil {
		words = []string{w.Resource, labelled("attempt", w.Attempt), labelled("state", w.State), labelled("last", w.LastSavepoint), w.Location, w.Error}
		if w.ChunkCount > 0 {
			words = append(words, fmt.Sprintf("remaining=%d/%d", w.Remaining, w.ChunkCount))
		}
		if w.Resource != "" && !strings.HasSuffix(w.Resource, fmt.Sprint("/", w.Chunk)) {
			words = append(words, fmt.Sprint("chunk=", w.Chunk))
		}
	}
	if m := r.Mail; m != nil {
		words = []string{labelled("id", m.ID), labelled("reply", m.Reply)}
		for _, request := range m.Requests {
			words = append(words, fmt.Sprintf("%d:%s:%s", request.ID, request.From, request.Text))
		}
	}
	return describeWords(words...)
}

// noticesAfter describes the asked and finished events that follow an ID.
func noticesAfter(t failer, v arcs.View, id uint64) (notices []string) {
	for _, e := range v.Feed().After(id).Events {
		if e.Type != events.Asked && e.Type != events.Finished {
			continue
		}
		var data struct {
			FromUserID, Text, Error string
			Outputs                 json.RawMessage
		}
		if err := json.Unmarshal([]byte(e.Data), &data); err != nil {
			t.Fatalf("the data of %+v: %v", e, err)
		}
		notices = append(notices, describeWords(e.Type, e.User, e.Resource, e.Reason, data.FromUserID, data.Text, string(data.Outputs), data.Error))
	}
	return notices
}

// isNudge reports whether an event only wakes those who wait for mail or for a job.
func isNudge(e arcs.Event) bool { return e.Type == rules.Offered && (e.User == "" || e.Resource == "") }
