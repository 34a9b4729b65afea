package arcs_test

import (
	"fmt"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

var handoverOperations = map[string]arcs.Op{
	"Ask": arcs.Ask, "Requests": arcs.Requests, "Reply": arcs.Reply, "Save": arcs.Save, "Load": arcs.Load, "Finish": arcs.Finish,
	"Submit": arcs.Submit, "Claim": arcs.Claim, "Discard": arcs.Discard, "Forget": arcs.Forget,
}

func (p *player) handoverCommand(op arcs.Op, args []string) arcs.Command {
	c := arcs.Command{Op: op, Application: p.application, Limits: p.limits, Mail: new(messages.Args), Work: &work.Args{Spec: new(work.Spec)}}
	n, r, terms := c.Mail, c.Work, c.Work.Spec
	positions := map[arcs.Op][]*string{
		arcs.Ask: {&c.User, &n.To, &n.Text}, arcs.Requests: {&c.User}, arcs.Reply: {&c.User, &n.Text},
		arcs.Save: {&c.User, &c.Resource, &r.State}, arcs.Load: {&c.User, &c.Resource}, arcs.Finish: {&c.User, &c.Resource, (*string)(&r.Outcome)},
		arcs.Submit: {&r.Job}, arcs.Claim: {&c.User, &r.Job}, arcs.Discard: {&r.Job}, arcs.Forget: {&c.Resource},
	}[op]
	var requires, locations string
	fields := map[string]any{
		"id": &n.ID, "waits": &n.Waits, "fence": &c.Fence, "savepoint": &r.Savepoint, "outputs": &r.Outputs, "error": &r.Error, "code": &r.Code,
		"chunks": &terms.ChunkCount, "attempts": &terms.Attempts, "callback": &terms.Callback, "requires": &requires, "locations": &locations,
	}
	for _, arg := range args {
		if name, value, named := strings.Cut(arg, "="); named {
			_, err := fmt.Sscan(value, lookUp(p, fields, name))
			p.check(err)
		} else {
			*positions[0], positions = arg, positions[1:]
		}
	}
	isComma := func(r rune) bool { return r == ',' }
	terms.Requires = strings.FieldsFunc(requires, isComma)
	for location := range strings.FieldsFuncSeq(locations, isComma) {
		terms.Chunks = append(terms.Chunks, work.Description{Location: location})
	}
	return c
}

func (p *player) progress(job string) (result string, rows []string) {
	progress := p.state.View(p.application, p.moment).Work().Progress(work.Query{Job: job})
	if progress == nil {
		return "unknown", nil
	}
	for _, r := range progress.Records {
		rows = append(rows, describeWords(fmt.Sprint("chunk ", r.Number), r.Status.String(), labelled("attempts", r.Attempts), r.Outputs, r.Error, labelled("code", r.Code)))
	}
	c := progress.Counts
	return describeWords(labelled("pending", c.Pending), labelled("running", c.Running), labelled("closed", c.Closed), labelled("failed", c.Failed)), rows
}

func (p *player) saved(resource string) string {
	saved := p.state.View(p.application, p.moment).Work().Saved(resource)
	if len(saved.Points) == 0 {
		return "nothing"
	}
	words := []string{saved.Find("").State}
	for _, point := range saved.Savepoints() {
		words = append(words, labelled(point.Name, point.State))
	}
	return describeWords(words...)
}

func (p *player) subscriptions() (rows []string) {
	for _, s := range p.state.View(p.application, p.moment).Feed().Subscriptions() {
		rows = append(rows, describeWords(s.ID, s.Callback, labelled("concluded", s.Expired)))
	}
	return rows
}
