package protocol_test

import (
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

func onDoc(op arcs.Op, r work.Args) arcs.Command {
	return arcs.Command{Op: op, User: "ann", Resource: "doc", Work: &r}
}

func submit(terms work.Spec) arcs.Command {
	return arcs.Command{Op: arcs.Submit, Work: &work.Args{Job: "j", Spec: &terms}}
}

const (
	finishDoc = "Finish|UserID=ann|ResourceID=doc|Outcome="
	submitTwo = "Submit|JobID=j|ChunkCount=2|Experiment=|Chunks="
)

func TestHandoverCallsInEachProtocol(t *testing.T) {
	var calls []goodCall
	for text, want := range map[string]arcs.Command{
		"Ask|UserID=ann|ToUserID= ben |Text= a\t<b> ": {Op: arcs.Ask, User: "ann", Mail: &messages.Args{To: "ben", Text: " a\t<b> "}},
		"Requests|UserID=ann|Wait=0":                  {Op: arcs.Requests, User: "ann"},
		"Reply|UserID=ann|RequestID=7.0|Text=a\r\nb ": {Op: arcs.Reply, User: "ann", Mail: &messages.Args{ID: 7, Text: "a\r\nb "}},
		"Claim|UserID=ann|JobID=j":                    {Op: arcs.Claim, User: "ann", Work: &work.Args{Job: "j"}},
		"Discard|JobID=j":                             {Op: arcs.Discard, Work: &work.Args{Job: "j"}},

		"Save|UserID=ann|ResourceID=doc|State= ":                           onDoc(arcs.Save, work.Args{State: " "}),
		"Save|UserID=ann|ResourceID=doc|State=" + mark + "😀|Savepoint= p ": onDoc(arcs.Save, work.Args{State: mark + "😀", Savepoint: "p"}),
		"Load|UserID=ann|ResourceID=doc|Savepoint=p":                       onDoc(arcs.Load, work.Args{Savepoint: "p"}),

		finishDoc + "reset|Savepoint=p":                            onDoc(arcs.Finish, work.Args{Outcome: work.Reset, Savepoint: "p"}),
		finishDoc + "undo|Savepoint=|Outputs=|Error=|Code=0":       onDoc(arcs.Finish, work.Args{Outcome: work.Undo}),
		finishDoc + `close|Savepoint=|Outputs={ "n": 1e3 }`:        onDoc(arcs.Finish, work.Args{Outcome: work.Close, Outputs: `{"n":1e3}`}),
		finishDoc + "fail|Savepoint=|Outputs=n=1|Error= e|Code=-2": onDoc(arcs.Finish, work.Args{Outcome: work.Fail, Outputs: `{"n":"1"}`, Error: " e", Code: -2}),

		submitTwo + `[]|Requires=["a,b"]`: submit(work.Spec{ChunkCount: 2, Requires: []string{"a,b"}}),
		submitTwo + `[{"Size":1e3,"StartTime":1.50,"EndTime":"noon","Location":"a","Source":"b"},{"Size":"0","Source":null}]|Requires=a, b|Attempts=1|Callback=` + hooks + "#": submit(work.Spec{
			ChunkCount: 2, Requires: []string{"a", "b"}, Attempts: 1, Callback: hooks,
			Chunks: []work.Description{{Location: "a", Size: "1000", StartTime: "1.50", EndTime: "noon", Source: "b"}, {Size: "0"}},
		}),
	} {
		for contentType, body := range parseCall(text).bodies() {
			calls = append(calls, goodCall{contentType + " " + text, contentType, body, want})
		}
	}
	testGoodCalls(t, append(calls, goodCall{
		"JSON's own arrays", jsonType, `{"Method":"Submit","JobID":"j","ChunkCount":2,"Experiment":"x","Chunks":[{},{"Size":7}],"Requires":["a"]}`,
		submit(work.Spec{ChunkCount: 2, Experiment: "x", Chunks: []work.Description{{}, {Size: "7"}}, Requires: []string{"a"}}),
	}))
}

func TestBadHandoverCalls(t *testing.T) {
	const bad, large = http.StatusBadRequest, http.StatusRequestEntityTooLarge
	basic := func(text string, status int, cause string) badCall {
		return badCall{cause, plainType, parseCall(text).basic(), status, cause}
	}
	testBadCalls(t, []badCall{
		basic("Ask|=ann|=ben", bad, "Ask needs Text"),
		basic("Ask|=ann|=ben|=hush\x00", bad, "Text has the character U+0000"),
		basic("Ask|=ann|=ben|=two\nhush", bad, "Wait is not a number"),
		basic("Reply|=ann|=hush", bad, "RequestID is not a whole number from 1"),
		basic("Save|=ann|=doc|=hush\uFFFF", bad, "State has the character U+FFFF"),
		basic("Save|=ann|=doc|=two\nhush\thush", bad, "Savepoint has the control character"),
		basic("Save|=ann|=doc|=three\nhush\nhush", bad, "Save takes only UserID, ResourceID, State, Savepoint"),
		basic(finishDoc+"Close", bad, `did you mean "close"?`),
		basic(finishDoc+"hush", bad, `use one of ["suspend" "reset" "undo" "close" "fail"]`),
		basic(finishDoc+"close|=hush", bad, "only the Outcome reset takes a Savepoint"),
		basic(finishDoc+"suspend|=|=hush=1", bad, "only the Outcomes close and fail take Outputs"),
		basic(finishDoc+"close|=|=|=hush", bad, "only the Outcome fail"),
		basic(finishDoc+"undo|=|=|=|=1", bad, "takes an Error or a Code"),
		basic(finishDoc+`close|=|={"hush":[]}`, bad, "an output is not a string"),
		basic(finishDoc+"close|=|=hush=1&hush=2", bad, "an output is given more than once"),
		basic(finishDoc+"close|=|=hush=%", bad, "an output has a bad percent escape"),
		basic(finishDoc+"close|=|=hush=\uFFFE", bad, "Outputs has the character U+FFFE"),
		basic(finishDoc+"fail|=|=|=two\nhush", bad, "Code is not a whole number"),
		basic("Submit|=j|=0", bad, "from 1 to 2000000"),
		basic(submitTwo+"[{},{},{}]", bad, "3 descriptions in Chunks, and ChunkCount is only 2"),
		basic(submitTwo+"{}", bad, "must be a JSON array"),
		basic(submitTwo+"[{}]]", bad, "goes on after its end"),
		basic(submitTwo+"[{},", bad, "cut short"),
		basic(submitTwo+"[{},null]", bad, "in chunk 1, the description must be a JSON object"),
		basic(submitTwo+`[{"size":1}]`, bad, `did you mean "Size"?`),
		basic(submitTwo+`[{"Size":null,"Size":1}]`, bad, "Size is given more than once"),
		basic(submitTwo+`[{"Size":-1}]`, bad, "Size is not a whole number from 0"),
		basic(submitTwo+`[{"Location":1}]`, bad, "Location must be a JSON string"),
		basic(submitTwo+`[{"Source":"hush\n"}]`, bad, "Source has a control character"),
		basic(submitTwo+"|=a,,b", bad, "a name is empty"),
		basic(submitTwo+"|=a,a", bad, `"a" is given more than once`),
		basic(submitTwo+"|=[1]", bad, "a name must be a JSON string"),
		basic(submitTwo+"|=|=0", bad, "from 1 to 1000"),
		basic(submitTwo+"|=|=|=https://hush.example/", bad, "Callback is refused"),
		basic("Progress|=j|=-1", bad, "From \"-1\" is not a whole number from 0"),
		basic("Discard|="+strings.Repeat("j", 1001), large, "the limit is 1000"),
		{"object for an array", jsonType, `{"Method":"Submit","Chunks":{}}`, bad, "Chunks must be a JSON array"},
		{"object for State", jsonType, `{"Method":"Save","State":{"hush":1}}`, bad, "State must be a JSON string"},
		{"Ask in an array", jsonType, arrayOf(1, parseCall("Ask|UserID=a|ToUserID=b|Text=hush|Wait=1").json()), bad, "Wait cannot be in an array"},
		{"Requests in an array", jsonType, arrayOf(1, parseCall("Requests|UserID=a|Wait=1").json()), bad, "Wait cannot be in an array"},
		{"Claim in an array", jsonType, arrayOf(1, parseCall("Claim|UserID=a|JobID=j|Wait=1").json()), bad, "Wait cannot be in an array"},
		{"pages in an array", jsonType, arrayOf(17, parseCall("Progress|JobID=j").json()), bad, "at most 16 calls of Progress"},
	})
}

func TestListedWaitIsALineOrAHeader(t *testing.T) {
	for _, text := range []string{"Ask\nann\nben\nnow?", "Requests\nann", "Claim\nann\nj"} {
		for _, c := range []struct {
			line, header string
			want         time.Duration
		}{{"\n2", "", 2 * time.Second}, {"", "3", 3 * time.Second}, {"\n", "3", 3 * time.Second}, {"\n2", "3", 0}} {
			service, r := newService(), newPost(plainType, text+c.line)
			if c.header != "" {
				r.Header.Set("Arcs-Wait", c.header)
			}
			if w := service.answer(r); service.waited != c.want || (w.Code == http.StatusOK) != (c.want > 0) {
				t.Errorf("%q with %+v: waited %v, and gave %d %s", text, c, service.waited, w.Code, w.Body)
			}
		}
	}
}

func TestProgressIsAReading(t *testing.T) {
	call := parseCall("Progress|JobID=j|From=1000").json()
	for _, body := range []string{call, arrayOf(1, call)} {
		service := newService()
		if service.post(jsonType, body); service.last.Op != 0 || !reflect.DeepEqual(service.query, &work.Query{Job: "j", From: 1000}) {
			t.Errorf("%s: the command %+v and the query %+v", body, service.last, service.query)
		}
	}
}

func TestHandoverReplies(t *testing.T) {
	claimed := &work.Answer{ChunkCount: 3, Remaining: 2, Resource: "j/0", Attempt: 1, Description: work.Description{Size: "0"}, State: "a\r\n<b>\n"}
	page := &work.Progress{Summary: work.Summary{ChunkCount: 9, Counts: work.Counts{Pending: 8, Failed: 1}}, Next: 5, Records: []work.Record{
		{Status: work.Failed, Attempts: 3, Outputs: `{"a":"<"}`, Error: "x\ny", Code: -1}, {Number: 1, Attempts: 1},
	}}
	const claim, requests, progress = "Claim|UserID=ann|JobID=j", "Requests|UserID=ann", "Progress|JobID=j"
	for _, c := range []struct {
		call             string
		result           arcs.Result
		progress         *work.Progress
		text, json, soap string
	}{
		{claim, arcs.Result{Decision: rules.Decision{Code: -1}}, nil, "-1", `{"Success":-1}`, "<Success>-1</Success>"},
		{claim, arcs.Result{Work: new(work.Answer)}, nil, "0\r\n0", `{"Success":0,"Remaining":0}`, "<Success>0</Success><Remaining>0</Remaining>"},
		{
			claim, arcs.Result{Decision: rules.Decision{Code: 1, Fence: 7}, Work: claimed}, nil, "1\r\n2\r\n3\r\nj/0\r\n0\r\n7\r\n1\r\n\r\n\r\n0\r\n\r\n\r\n\r\n\r\na\r\n<b>\n",
			`{"Success":1,"Remaining":2,"ChunkCount":3,"ResourceID":"j/0","ChunkID":0,"Fence":7,"Attempt":1,"Size":0,"State":"a\r\n<b>\n"}`,
			"<Success>1</Success><Remaining>2</Remaining><ChunkCount>3</ChunkCount><ResourceID>j/0</ResourceID><ChunkID>0</ChunkID>" +
				"<Fence>7</Fence><Attempt>1</Attempt><Size>0</Size><State>a&#xD;&#xA;&lt;b&gt;&#xA;</State>",
		},
		{"Load|UserID=ann|ResourceID=doc", arcs.Result{Decision: rules.Decision{Code: 1}, Work: new(work.Answer)}, nil, "1", `{"Success":1}`, "<Success>1</Success>"},
		{requests, arcs.Result{Decision: rules.Decision{Code: -2}}, nil, "-2", `{"Success":-2}`, "<Success>-2</Success>"},
		{requests, arcs.Result{Decision: rules.Decision{Code: 1}, Mail: new(messages.Answer)}, nil, "1\r\n\r\n", `{"Success":1,"Requests":[]}`, "<Success>1</Success><Requests></Requests>"},
		{progress, arcs.Result{}, nil, "0", `{"Success":0}`, "<Success>0</Success>"},
		{
			progress, arcs.Result{}, page, "1\t9\t8\t0\t0\t1\t5\r\n\r\n0\tfailed\t3\t{\"a\":\"<\"}\tx y\t-1\r\n1\tpending\t1\t\t\t",
			`{"Success":1,"ChunkCount":9,"Pending":8,"Running":0,"Closed":0,"Failed":1,"Next":5,"Chunks":[` +
				`{"ChunkID":0,"Status":"failed","Attempts":3,"Outputs":{"a":"<"},"Error":"x\ny","Code":-1},{"ChunkID":1,"Status":"pending","Attempts":1}]}`,
			"<Success>1</Success><ChunkCount>9</ChunkCount><Pending>8</Pending><Running>0</Running><Closed>0</Closed><Failed>1</Failed><Next>5</Next><Chunks>" +
				"<Chunk><ChunkID>0</ChunkID><Status>failed</Status><Attempts>3</Attempts><Outputs>{&#34;a&#34;:&#34;&lt;&#34;}</Outputs><Error>x&#xA;y</Error><Code>-1</Code></Chunk>" +
				"<Chunk><ChunkID>1</ChunkID><Status>pending</Status><Attempts>1</Attempts></Chunk></Chunks>",
		},
	} {
		call, service := parseCall(c.call), newService()
		service.result, service.progress = c.result, c.progress
		_, soap, _ := strings.Cut(service.post(soap11Type, call.soap()).Body.String(), "Response>")
		soap, _, _ = strings.Cut(soap, "</"+call.method+"Response>")
		got := [...]string{service.post(plainType, call.basic()).Body.String(), service.post(jsonType, call.json()).Body.String(), soap}
		if want := [...]string{c.text, c.json, c.soap}; got != want {
			t.Errorf("%s: got\n%q, want\n%q", c.call, got, want)
		}
	}
}
