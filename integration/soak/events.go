package main

import (
	"bufio"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

type event struct {
	ID   uint64
	Type string
}

// streamLoad follows the event stream, which must resume with no gap or repeat.
func streamLoad() *load {
	var last uint64
	return &load{
		name: "stream", workers: 1, pause: 100 * time.Millisecond, expected: []string{"bound", "evicted", "published"},
		turn: func(w *worker) error {
			request, err := h.Request{Path: apiPath + "/events"}.With("Last-Event-ID", strconv.FormatUint(last, 10)).HTTP(w.server.URL)
			if err != nil {
				return err
			}
			response, err := http.DefaultClient.Do(request.WithContext(w.ctx))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			for lines := bufio.NewReader(response.Body); ; {
				line, err := lines.ReadString('\n')
				if err != nil {
					return err
				}
				if data, isData := strings.CutPrefix(line, "data:"); isData {
					var e event
					if json.Unmarshal([]byte(data), &e) != nil || e.ID != last+1 {
						return wrong("after event %d comes %s", last, data)
					}
					last = e.ID
					w.count(e.Type)
				}
			}
		},
	}
}

// webhookLoad publishes numbers. The webhook may get one again after a crash,
// but may skip none.
func webhookLoad(r *run) *load {
	var mu sync.Mutex
	published, delivered := 0, 0
	l := &load{
		name: "webhook", workers: 1, pause: 100 * time.Millisecond, expected: []string{"delivered"},
		application: "callback_secret soak\nwebhook " + r.appURL + "/hook `type == \"published\"`",
		turn: func(w *worker) error {
			mu.Lock()
			behind := published - delivered
			mu.Unlock()
			if behind > int(h.Patience/w.pause) {
				return wrong("the webhook is %d events behind", behind)
			}
			published++
			return w.insist(func() error {
				_, err := postJSON[success](w, `{"Method":"Publish","Attributes":{"n":`+strconv.Itoa(published)+`}}`)
				return err
			})
		},
	}
	r.app.HandleFunc("/hook", func(_ http.ResponseWriter, request *http.Request) {
		var e struct{ Data struct{ N int } }
		if json.NewDecoder(request.Body).Decode(&e) != nil {
			return // A crash cut it short.
		}
		mu.Lock()
		defer mu.Unlock()
		if e.Data.N == 0 || e.Data.N > delivered+1 {
			r.t.Errorf("after publication %d the webhook got %d", delivered, e.Data.N)
		}
		delivered = max(delivered, e.Data.N)
		l.count("delivered")
	})
	return l
}
