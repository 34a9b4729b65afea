package main

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

type inbox struct {
	Requests []struct {
		RequestID        int
		FromUserID, Text string
	}
}

type answer struct {
	success
	Reply string
}

// requestLoad has pairs of users, of whom one asks and the other replies.
func requestLoad() *load {
	return &load{
		name: "requests", workers: 2, pause: 500 * time.Millisecond, expected: []string{"kept", "heard"},
		turn: func(w *worker) error {
			asker := w.user + "-asker"
			return w.inSession(w.user, func() error {
				return w.inSession(asker, func() error {
					if err := w.askAndLeave(asker); err != nil {
						return err
					}
					return w.askAndWait(asker)
				})
			})
		},
	}
}

// askAndLeave expects a request to stand, once however often it was sent, until its reply.
func (w *worker) askAndLeave(asker string) error {
	err := w.insist(func() error {
		_, err := postJSON[success](w, fmt.Sprintf(`{"Method":"Ask","UserID":%q,"ToUserID":%q,"Text":"Later?"}`, asker, w.user))
		return err
	})
	if err != nil {
		return err
	}
	w.rest(200 * time.Millisecond)
	return w.insist(func() error {
		got, err := postJSON[inbox](w, fmt.Sprintf(`{"Method":"Requests","UserID":%q}`, w.user))
		if err != nil {
			return err
		} else if r := got.Requests; len(r) != 1 || r[0].FromUserID != asker || r[0].Text != "Later?" {
			return wrong("after one acknowledged Ask, the requests are %+v", r)
		}
		w.count("kept")
		return w.insist(func() error {
			_, err := w.reply(got)
			return err
		})
	})
}

// askAndWait expects both users to hear the same result, unless either is cut off.
func (w *worker) askAndWait(asker string) error {
	var heard answer
	var askErr error
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() {
		heard, askErr = postJSON[answer](w, fmt.Sprintf(`{"Method":"Ask","UserID":%q,"ToUserID":%q,"Text":"Now?","Wait":1}`, asker, w.user))
	})
	got, err := postJSON[inbox](w, fmt.Sprintf(`{"Method":"Requests","UserID":%q,"Wait":1}`, w.user))
	if err != nil || len(got.Requests) == 0 {
		return err
	} else if got.Requests[0].Text != "Now?" {
		return wrong("a request that was answered is back: %+v", got)
	}
	told, err := w.reply(got)
	asking.Wait()
	switch err := errors.Join(err, askErr); {
	case err != nil:
		return err
	case told != heard.success || told.Success == 1 && heard.Reply != "Yes, "+asker:
		return wrong("Reply gave %+v, and Ask %+v", told, heard)
	case told.Success == 1:
		w.count("heard")
	}
	return nil
}

// reply answers the oldest request.
func (w *worker) reply(to inbox) (success, error) {
	r := to.Requests[0]
	return postJSON[success](w, fmt.Sprintf(`{"Method":"Reply","UserID":%q,"RequestID":%d,"Text":"Yes, %s"}`, w.user, r.RequestID, r.FromUserID))
}
