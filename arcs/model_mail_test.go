package arcs_test

import (
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// This is the part of the model that keeps requests.

type modelRequest struct {
	id                    uint64
	from, to, text, reply string
	waiters               int
	// heard is when a waiter last said that it waits.
	heard clock.Time
}

func (m *model) request(match func(modelRequest) bool) *modelRequest {
	i := slices.IndexFunc(m.requests, match)
	if i < 0 {
		return nil
	}
	if r := &m.requests[i]; m.now > r.heard+25*second {
		r.waiters = 0
	}
	return &m.requests[i]
}

func (m *model) dropRequest(id uint64) {
	m.requests = slices.DeleteFunc(m.requests, func(r modelRequest) bool { return r.id == id })
}

func (m *model) endRequests(user string) {
	m.requests = slices.DeleteFunc(m.requests, func(r modelRequest) bool { return r.from == user || r.to == user && r.reply == "" })
}

func (m *model) interruptRequests() {
	m.requests = slices.DeleteFunc(m.requests, func(r modelRequest) bool { return r.reply != "" })
	for i := range m.requests {
		m.requests[i].waiters = 0
	}
}

func (m *model) received(user string) arcs.Result {
	answer := new(messages.Answer)
	for _, r := range m.requests {
		if r.to == user && r.reply == "" {
			answer.Requests = append(answer.Requests, messages.Request{ID: r.id, From: r.from, Text: r.text})
		}
	}
	return arcs.Result{Decision: rules.Decision{Code: rules.Success}, Mail: answer}
}

func (m *model) ask(from string, n *messages.Args) arcs.Result {
	if m.user(n.To) == nil {
		return arcs.Result{Decision: rules.Decision{Code: rules.NoSuchUser}}
	}
	r := m.request(func(r modelRequest) bool { return r.from == from && r.to == n.To && r.text == n.Text && r.reply == "" })
	if r == nil {
		m.lastRequest++
		m.requests = append(m.requests, modelRequest{id: m.lastRequest, from: from, to: n.To, text: n.Text})
		r = &m.requests[len(m.requests)-1]
	}
	if n.Waits {
		r.waiters, r.heard = r.waiters+1, m.now
	}
	m.notify("asked", n.To, from, n.Text)
	return arcs.Result{Mail: &messages.Answer{ID: r.id}}
}

func (m *model) listen(from string, n *messages.Args) arcs.Result {
	answer := new(messages.Answer)
	if r := m.request(func(r modelRequest) bool { return r.id == n.ID && r.from == from }); r != nil {
		if r.waiters = max(r.waiters-1, 0); r.reply != "" {
			if answer.Reply = r.reply; r.waiters == 0 {
				m.dropRequest(r.id)
			}
			return arcs.Result{Decision: rules.Decision{Code: rules.Success}, Mail: answer}
		}
		if answer.ID = r.id; n.Waits {
			r.waiters, r.heard = r.waiters+1, m.now
		}
	}
	if m.user(n.To) == nil {
		return arcs.Result{Decision: rules.Decision{Code: rules.NoSuchUser}}
	}
	return arcs.Result{Mail: answer}
}

func (m *model) reply(user string, n *messages.Args) arcs.Result {
	r := m.request(func(r modelRequest) bool { return r.id == n.ID && r.to == user && r.reply == "" })
	if r == nil {
		return codeOf(false)
	} else if r.waiters == 0 {
		m.dropRequest(r.id)
		return codeOf(false)
	}
	r.reply = n.Text
	return codeOf(true)
}
