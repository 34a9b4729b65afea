package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// jobLoad takes each job through every outcome. A job has one worker at a time,
// so what the next holder must find is exact, across crashes too.
func jobLoad(r *run) *load {
	var reported sync.Map // The number of closed chunks, by job.
	r.app.HandleFunc("/jobs", func(_ http.ResponseWriter, request *http.Request) {
		var e struct {
			Data struct {
				JobID  string
				Closed *int
			}
		}
		if json.NewDecoder(request.Body).Decode(&e) == nil && e.Data.Closed != nil {
			reported.Store(e.Data.JobID, *e.Data.Closed)
		}
	})
	return &load{
		name: "jobs", workers: 2, pause: time.Second,
		expected:    []string{"close", "suspend", "undo", "reset", "fail", "abandoned", "called back", "discarded"},
		application: "callbacks " + r.appURL + "/jobs",
		turn: func(w *worker) error {
			return w.inSession(w.user, func() error {
				err := w.succeed(`{"Method":"Submit","JobID":%q,"ChunkCount":2,"Attempts":100,"Requires":["sum"],"Callback":%q}`, w.user, r.appURL+"/jobs")
				if err == nil {
					err = w.workThrough(&reported)
				}
				if err == nil {
					err = w.once(`{"Method":"Discard","JobID":%q}`, w.user)
					w.count("discarded")
				}
				return err
			})
		},
	}
}

// workThrough does the job that has the worker's name, or now and then half of it.
func (w *worker) workThrough(reported *sync.Map) error {
	const closing = `,"Outputs":{"sum":"1"}`
	for _, step := range []struct {
		chunk                 int
		finds, saves          string
		savepoint             string
		outcome, finishedWith string
	}{
		{0, "", "whole", "", "close", closing},
		{1, "", "first", "mark", "suspend", ""},
		{1, "first", "second", "", "suspend", ""},
		{1, "second", "mistaken", "", "undo", ""},
		{1, "second", "third", "", "reset", `,"Savepoint":"mark"`},
		{1, "first", "broken", "", "fail", `,"Error":"it broke","Code":7`},
		{1, "", "left behind", "", "abandoned", ""},
		{1, "left behind", "whole", "", "close", closing},
	} {
		chunk := fmt.Sprintf("%s/%d", w.user, step.chunk)
		var err error
		if step.outcome == "abandoned" {
			err = w.abandon(chunk, step.saves)
		} else if err = w.claim(chunk, step.finds); err == nil {
			err = errors.Join(
				w.succeed(`{"Method":"Save","UserID":%q,"ResourceID":%q,"State":%q,"Savepoint":%q}`, w.user, chunk, step.saves, step.savepoint),
				w.once(`{"Method":"Finish","UserID":%q,"ResourceID":%q,"Outcome":%q%s}`, w.user, chunk, step.outcome, step.finishedWith))
		}
		if err != nil {
			return err
		}
		if w.count(step.outcome); step.outcome == "abandoned" && oneIn(5) {
			return nil
		}
	}
	return w.awaitCallback(reported)
}

func (w *worker) claim(chunk, state string) error {
	deadline := time.Now().Add(h.Patience)
	return w.insist(func() error {
		// This gives back what a Claim took whose reply was lost.
		if _, err := postJSON[success](w, fmt.Sprintf(`{"Method":"Finish","UserID":%q,"ResourceID":%q,"Outcome":"suspend"}`, w.user, chunk)); err != nil {
			return err
		}
		got, err := postJSON[struct {
			success
			ResourceID, State string
		}](w, fmt.Sprintf(`{"Method":"Claim","UserID":%q,"JobID":%[1]q,"Wait":1}`, w.user))
		switch {
		case err != nil:
			return err
		case got.Success == 0 && time.Now().Before(deadline):
			return errors.New("the chunk is not yet overdue")
		case got.ResourceID != chunk || got.State != state:
			return wrong("Claim gave %+v, not %s with the state %q", got, chunk, state)
		}
		return nil
	})
}

// abandon has another user claim the chunk, save, and never call again.
func (w *worker) abandon(chunk, state string) error {
	return w.insist(func() error {
		results, err := postJSON[[3]success](w, fmt.Sprintf(`[
			{"Method":"Begin","UserID":%q,"Threshold":0.3},
			{"Method":"Claim","UserID":%[1]q,"JobID":%q},
			{"Method":"Save","UserID":%[1]q,"ResourceID":%[3]q,"State":%q}]`, w.user+"-quitter", w.user, chunk, state))
		if err == nil && results[0].Success != 1 {
			return errors.New("no room for the user")
		} else if err == nil && results[2].Success != 1 {
			return wrong("the free chunk %s gave %+v", chunk, results)
		}
		return err
	})
}

func (w *worker) awaitCallback(reported *sync.Map) error {
	for deadline := time.Now().Add(h.Patience); time.Now().Before(deadline); {
		if closed, ended := reported.LoadAndDelete(w.user); ended && closed != 2 {
			return wrong("the callback tells of %v closed chunks", closed)
		} else if ended {
			w.count("called back")
			return nil
		} else if !w.rest(50 * time.Millisecond) {
			return w.ctx.Err()
		}
	}
	return wrong("the job's end was not called back")
}
