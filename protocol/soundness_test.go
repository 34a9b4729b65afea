package protocol_test

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"math"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

type namedValue struct{ name, value string }

// writtenCall can be sent in any protocol.
type writtenCall struct {
	method    string
	arguments []namedValue
}

// parseCall reads "Method|Name=value|Name=value".
func parseCall(text string) writtenCall {
	pieces := strings.Split(text, "|")
	c := writtenCall{method: pieces[0]}
	for _, piece := range pieces[1:] {
		name, value, _ := strings.Cut(piece, "=")
		c.arguments = append(c.arguments, namedValue{name, value})
	}
	return c
}

func (c writtenCall) join(start string, write func(name, value string) string) string {
	for _, a := range c.arguments {
		start += write(a.name, a.value)
	}
	return start
}

func (c writtenCall) basic() string {
	return c.join(c.method, func(_, value string) string { return "\r\n" + value })
}

func (c writtenCall) form() string {
	return c.join("Method="+c.method, func(name, value string) string { return "&" + name + "=" + url.QueryEscape(value) })
}

func (c writtenCall) multipart() string {
	return parts(c.join(part("Method", c.method), func(name, value string) string { return part(name, value) }))
}

func (c writtenCall) soap() string {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;").Replace
	children := c.join("", func(name, value string) string { return "<" + name + ">" + escape(value) + "</" + name + ">" })
	return envelope("<" + c.method + ">" + children + "</" + c.method + ">")
}

func (c writtenCall) json() string {
	return c.join(`{"Method":"`+c.method+`"`, func(name, value string) string { return `,"` + name + `":` + asJSON(value) }) + "}"
}

// bodies has the call by content type.
func (c writtenCall) bodies() map[string]string {
	return map[string]string{plainType: c.basic(), formType: c.form(), multipartType: c.multipart(), soap11Type: c.soap(), jsonType: c.json()}
}

func asJSON[Value any](value Value) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

type xmlElement struct {
	XMLName    xml.Name
	Attributes []xml.Attr   `xml:",any,attr"`
	Text       string       `xml:",chardata"`
	Children   []xmlElement `xml:",any"`
}

var methodNames = map[arcs.Op]string{
	0: "Info", arcs.Begin: "Begin", arcs.Bind: "Bind", arcs.Release: "Release", arcs.CheckIn: "CheckIn", arcs.End: "End",
	arcs.Ask: "Ask", arcs.Requests: "Requests", arcs.Reply: "Reply", arcs.Save: "Save", arcs.Load: "Load", arcs.Finish: "Finish",
	arcs.Submit: "Submit", arcs.Claim: "Claim", arcs.Discard: "Discard",
}

// takenArguments are what a command holds, by their names in a call.
type takenArguments map[string]string

func argumentsOf(c arcs.Command) takenArguments {
	note, r := cmp.Or(c.Mail, new(messages.Args)), cmp.Or(c.Work, new(work.Args))
	terms := cmp.Or(r.Spec, new(work.Spec))
	taken := takenArguments{
		"Method": methodNames[c.Op], "UserID": c.User, "ResourceID": c.Resource, "Data": c.Data, "ToUserID": note.To, "Text": note.Text,
		"JobID": r.Job, "State": r.State, "Savepoint": r.Savepoint, "Outcome": string(r.Outcome), "Outputs": r.Outputs, "Error": r.Error,
		"Experiment": terms.Experiment, "Callback": terms.Callback,
	}
	for name, number := range map[string]int64{
		"Fence": int64(c.Fence), "RequestID": int64(note.ID), "Code": int64(r.Code), "ChunkCount": int64(terms.ChunkCount), "Attempts": int64(terms.Attempts),
	} {
		if number != 0 {
			taken[name] = strconv.FormatInt(number, 10)
		}
	}
	if c.Op == 0 && c.Work != nil {
		taken["Method"] = "Progress"
	}
	if c.Given.Has(rules.GivenThreshold) {
		taken["Threshold"] = asJSON(c.Threshold)
	}
	if c.Given.Has(rules.GivenCapacity) {
		taken["Capacity"] = asJSON(c.Capacity)
	}
	if terms.Chunks != nil {
		taken["Chunks"] = asJSON(terms.Chunks)
	}
	if terms.Requires != nil {
		taken["Requires"] = asJSON(terms.Requires)
	}
	return taken
}

// expectTaken compares an argument that is text with what was sent for it.
func expectTaken(t *testing.T, got takenArguments, name, sent string) {
	t.Helper()
	switch name {
	case "Method", "UserID", "ResourceID", "ToUserID", "JobID", "Savepoint", "Outcome", "Experiment":
		sent = strings.TrimSpace(sent)
	case "Data", "Text", "State", "Error":
	default:
		return
	}
	if got[name] != sent {
		t.Fatalf("%s is %q, and %q was sent", name, got[name], sent)
	}
}

// serveSoundly requires a clean error and no call, or else a well-formed reply and
// a command that keeps the limits and means the same when it is written out again.
// It gives the last command's arguments, if it is one that argumentsOf knows.
func serveSoundly(t *testing.T, contentType, body string) takenArguments {
	t.Helper()
	service := newService()
	w := service.post(contentType, body)
	if w.Code != http.StatusOK {
		if cause := causeOf(t, w); service.calls != 0 || !utf8.ValidString(cause) {
			t.Fatalf("%d calls and the error %q", service.calls, cause)
		}
		return nil
	}
	if replyType := w.Header().Get("Content-Type"); strings.Contains(replyType, "xml") {
		parseXML[fault](t, w)
	} else if replyType == jsonType && !json.Valid(w.Body.Bytes()) || replyType != jsonType && service.calls != 1 {
		t.Fatalf("%d calls and the reply %s", service.calls, w.Body)
	}
	c := service.last
	switch {
	case c.Op == arcs.Publish && !json.Valid([]byte(c.Feed.Data)):
		t.Fatalf("published %s", c.Feed.Data)
	case c.Feed != nil || c.Application == "":
		return nil
	case !isSound(t, c):
		t.Fatalf("an unsound command: %s", asJSON(c))
	}

	taken, again := argumentsOf(c), newService()
	canonical := writtenCall{method: taken["Method"]}
	for name, value := range taken {
		if name != "Method" && value != "" {
			canonical.arguments = append(canonical.arguments, namedValue{name, value})
		}
	}
	w = again.post(jsonType, canonical.json())
	// Written out, a call may pass the body's limit.
	if c.Token = ""; !reflect.DeepEqual(again.last, c) && len(canonical.json()) <= 1<<20 {
		t.Fatalf("%s gave %s, but written again it gives %s: %s", body, asJSON(c), asJSON(again.last), w.Body)
	}
	return taken
}

// isSound states what the rules take for granted.
func isSound(t *testing.T, c arcs.Command) bool {
	t.Helper()
	note, r := cmp.Or(c.Mail, new(messages.Args)), cmp.Or(c.Work, new(work.Args))
	terms := cmp.Or(r.Spec, new(work.Spec))
	is := func(ops ...arcs.Op) bool { return slices.Contains(ops, c.Op) }
	id := func(needed bool, value string) bool {
		return !needed && value == "" || rules.CheckIdentifier(value) == nil
	}
	text := func(value string, limit int) bool {
		return len(value) <= limit && utf8.ValidString(value) && strings.Count(escapeXML(t, value), "\uFFFD") == strings.Count(value, "\uFFFD")
	}
	described := 0
	for _, d := range terms.Chunks {
		all := d.Location + d.StartTime + d.EndTime + d.Source
		if _, err := strconv.ParseUint(cmp.Or(d.Size, "0"), 10, 53); err != nil || !text(all, 4*work.MaxDescriptionBytes) || strings.ContainsAny(all, "\t\r\n") {
			return false
		}
		described += d.Bytes()
	}
	return !slices.Contains([]bool{
		id(!is(0, arcs.Submit, arcs.Discard), c.User), id(is(arcs.Bind, arcs.Release, arcs.Save, arcs.Load, arcs.Finish), c.Resource),
		id(is(arcs.Ask), note.To), id(is(arcs.Submit, arcs.Claim, arcs.Discard), r.Job), id(false, r.Savepoint), id(false, terms.Experiment),
		!math.Signbit(c.Threshold), !math.IsNaN(c.Threshold), !math.IsInf(c.Threshold, 0),
		utf8.ValidString(c.Data), len(c.Data) <= rules.MaxDataBytes, c.Given.Has(rules.GivenData) == (c.Data != ""),
		text(note.Text, 16<<10), text(r.State, work.MaxStateBytes), text(r.Error, 16<<10), text(r.Outputs, 16<<10),
		is(arcs.Reply) == (note.ID != 0), is(arcs.Finish) == slices.Contains(work.Outcomes, r.Outcome), json.Valid([]byte(cmp.Or(r.Outputs, "{}"))),
		is(arcs.Submit) == (terms.ChunkCount > 0), terms.ChunkCount <= work.MaxChunks, len(terms.Chunks) <= int(terms.ChunkCount),
		described <= work.MaxDescriptionsBytes, len(terms.Requires) <= work.MaxRequires, len(r.Job) <= work.MaxJobIDBytes,
		terms.Attempts >= 0, terms.Attempts <= work.MaxAttempts,
	}, false)
}
