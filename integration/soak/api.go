package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	apiPath  = "/default"
	licences = 3
	desks    = 10
)

// call makes one call, in any of the protocols but JSON.
func (w *worker) call(c h.Call) (int, error) {
	api := w.server.API(apiPath)
	api.Protocol = h.Protocols[rand.IntN(len(h.Protocols))]
	reply, err := w.send(api.Request(c), http.StatusOK)
	if err != nil {
		return 0, err
	}
	code, err := reply.Code(c.Method)
	if err != nil {
		return 0, wrong("%s: %v", api.Protocol.Name, err)
	}
	w.count(api.Protocol.Name)
	return code, nil
}

// insistOn repeats a call until it is answered, which must be with one of the codes.
func (w *worker) insistOn(c h.Call, codes ...int) (code int, err error) {
	err = w.insist(func() (err error) {
		if code, err = w.call(c); err == nil && !slices.Contains(codes, code) {
			return wrong("%+v gave %d", c, code)
		}
		return err
	})
	return code, err
}

// postJSON sends a call or an array of them, and decodes the results.
func postJSON[Result any](w *worker, body string) (result Result, err error) {
	request := h.Request{Method: http.MethodPost, Path: apiPath, Header: h.Header{"Content-Type": "application/json"}, Body: body}
	reply, err := w.send(request, http.StatusOK)
	if err == nil && json.Unmarshal([]byte(reply.Body), &result) != nil {
		err = wrong("%s gave %v", body, reply)
	}
	return result, err
}

type success struct{ Success int }

// succeed repeats a JSON call until it is answered, which must be with 1.
func (w *worker) succeed(format string, args ...any) error {
	return w.repeat(fmt.Sprintf(format, args...), 1)
}

// once is succeed for a call that answers 0 if an unanswered try took effect.
func (w *worker) once(format string, args ...any) error {
	return w.repeat(fmt.Sprintf(format, args...), 0)
}

func (w *worker) repeat(body string, codeOfRepeat int) error {
	tries := 0
	return w.insist(func() error {
		tries++
		result, err := postJSON[success](w, body)
		if err == nil && result.Success != 1 && (tries == 1 || result.Success != codeOfRepeat) {
			return wrong("%s gave %d", body, result.Success)
		}
		return err
	})
}

// inSession does something as a user who is never overdue, if there is room for one.
func (w *worker) inSession(user string, do func() error) error {
	if code, err := w.insistOn(h.Begin(user, "0"), 0, 1); err != nil || code == 0 {
		return err
	}
	err := do()
	_, ended := w.insistOn(h.End(user), 1, -1)
	return errors.Join(err, ended)
}

// licenceLoad has programs that are never overdue, so that their own count of who
// holds a licence is exact, across crashes too.
func licenceLoad() *load {
	var holding atomic.Int32
	expected := []string{"granted", "refused", "waited"}
	for _, protocol := range h.Protocols {
		expected = append(expected, protocol.Name)
	}
	return &load{
		name: "licences", workers: 2 * licences, pause: 100 * time.Millisecond, expected: expected,
		turn: func(w *worker) error {
			return w.inSession(w.user, func() error { return w.useLicence(&holding) })
		},
	}
}

func (w *worker) useLicence(holding *atomic.Int32) error {
	code, err := w.insistOn(h.Bind(w.user, "licence", strconv.Itoa(licences)), 0, 1)
	if err == nil && code == 0 {
		w.count("refused")
		err = w.insist(func() error {
			result, err := postJSON[success](w, fmt.Sprintf(`{"Method":"Bind","UserID":%q,"ResourceID":"licence","Capacity":%d,"Wait":0.2}`, w.user, licences))
			code = result.Success
			return err
		})
		w.count("waited")
	}
	if err != nil || code != 1 {
		return err
	}
	w.count("granted")
	defer holding.Add(-1)
	if holders := holding.Add(1); holders > licences {
		return wrong("%d hold the %d licences", holders, licences)
	}
	w.rest(300 * time.Millisecond)
	if _, err := w.insistOn(h.CheckIn(w.user), 1); err != nil {
		return err
	}
	return w.insist(func() error {
		info, err := w.server.API(apiPath).TryInfo(w.user, "licence")
		if err == nil && len(info.Bindings) != 1 {
			return wrong("an acknowledged grant is lost: %+v", info)
		}
		return err
	})
}

// churnLoad has programs that never end their sessions, so others evict them.
// Their Data keeps the store taking snapshots.
func churnLoad() *load {
	return &load{
		name: "churn", workers: 3, pause: 100 * time.Millisecond, expected: []string{"granted", "refused"},
		turn: func(w *worker) error {
			results, err := postJSON[[3]success](w, fmt.Sprintf(`[
				{"Method":"Begin","UserID":%q,"Threshold":0.5},
				{"Method":"Bind","UserID":%[1]q,"ResourceID":%[1]q,"Data":%q},
				{"Method":"Bind","UserID":%[1]q,"ResourceID":"desks","Capacity":%[3]d}]`, w.user, strings.Repeat("d", 2000), desks))
			if err == nil {
				w.count(map[int]string{1: "granted", 0: "refused", -1: "no room for the user"}[results[2].Success])
			}
			return err
		},
	}
}
