package api

import (
	"bufio"
	"encoding/json"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// awkwardText fits on one line, and has what each protocol must escape or might trim.
const awkwardText = ` private-text é😀 <a b="c">&amp;]]> 100%+\n=; `

// againstOpenAPI returns a check of a JSON call and its reply against the server's document.
func againstOpenAPI(t *testing.T, server *h.Server) func(h.Request, h.Reply) {
	t.Helper()
	document, err := openapi3.NewLoader().LoadFromData([]byte(server.Expect(http.StatusOK, h.Request{Path: "/default/openapi.json"}).Body))
	h.Check(t, err)
	item := document.Paths.Value("/")
	api := describedAPI{t, server, &routers.Route{Spec: document, Path: "/", PathItem: item, Method: http.MethodPost, Operation: item.Post}}
	return func(r h.Request, reply h.Reply) {
		h.Check(t, openapi3filter.ValidateRequest(t.Context(), api.input(r)))
		h.Check(t, api.validateReply(r, reply))
	}
}

func TestHandoverMethodsInEachProtocol(t *testing.T) {
	t.Parallel()
	inEachWireProtocol(t, "{\ndebug\n}\n"+h.Site("log\narcs_api"), func(t *testing.T, name string, c wireClient) {
		if name == "JSON" {
			c.inspect = againstOpenAPI(t, c.server)
		}
		for _, steps := range []func(wireClient){askAndReply, saveAndLoad, workAJob, guardWithToken} {
			steps(c)
		}
		c.server.Stop()
		if len(c.server.Log("http.log.access")) == 0 || strings.Contains(c.server.Output(), "private-") {
			t.Error("the log lacks the requests, or has a Text, a State, Outputs, an Error or a Token")
		}
	})
}

func askAndReply(c wireClient) {
	c.expect("Ask|UserID=ann|ToUserID=nobody|Text=a", "Success=-1")
	c.expect("Requests|UserID=nobody", "Success=-1")
	c.expect("Requests|UserID=ben", "Success=1")
	for _, text := range []string{awkwardText, "b", awkwardText} {
		c.expect("Ask|UserID=ann|ToUserID=ben|Text="+text, "Success=0")
	}
	c.expect("Requests|UserID=ben", "Success=1|{RequestID=1|FromUserID=ann|Text="+awkwardText+"}|{RequestID=2|FromUserID=ann|Text=b}")
	c.expect("Reply|UserID=ben|RequestID=1|Text="+awkwardText, "Success=0")
	c.expect("Requests|UserID=ben|Wait=100", "Success=1|{RequestID=2|FromUserID=ann|Text=b}")
}

func saveAndLoad(c wireClient) {
	const ann, ben = "|UserID=ann|ResourceID=doc", "|UserID=ben|ResourceID=doc"
	c.expect("Save"+ann+"|State=a", "Success=0")
	c.succeed("Bind"+ann, "Load"+ann, "Save"+ann+"|State="+awkwardText+"|Savepoint=first", "Save"+ann+"|State=b|Fence=1")
	for _, stale := range []string{"Save" + ann + "|State=c|Fence=2", "Load" + ann + "|Fence=2", "Finish" + ann + "|Outcome=close|Fence=2", "Load" + ben} {
		c.expect(stale, "Success=0")
	}
	c.succeed("Finish"+ann+"|Outcome=suspend", "Bind"+ben)
	c.expect("Load"+ben, "Success=1|LastSavepoint=first|State=b")
	c.expect("Load"+ben+"|Savepoint=unknown", "Success=1|LastSavepoint=first")
	c.succeed("Save"+ben+"|State=c|Savepoint=second", "Finish"+ben+"|Outcome=undo", "Bind"+ann)
	c.expect("Load"+ann, "Success=1|LastSavepoint=first|State=b")
	c.succeed("Finish"+ann+"|Outcome=reset|Savepoint=first", "Bind"+ann)
	c.expect("Load"+ann, "Success=1|LastSavepoint=first|State="+awkwardText)
	c.succeed("Finish"+ann+"|Outcome=close", "Bind"+ann, "Load"+ann)
}

func workAJob(c wireClient) {
	const (
		submit = `Submit|JobID=j|ChunkCount=2|Experiment=x|Requires=["sum"]|Attempts=2` +
			`|Chunks=[{"Location":"s3://a?b&c","Size":0,"StartTime":"1.5","EndTime":"noon","Source":"<é>"}]`
		outputs = `{"sum":"private-<é>\t","n":1.50,"ok":true}`
		missing = `a required output is missing: "sum"`
		first   = "|Experiment=x|Location=s3://a?b&c|Size=0|StartTime=1.5|EndTime=noon|Source=<é>"
	)
	c.expect("Claim|UserID=ann|JobID=j", "Success=0|Remaining=0")
	c.expect("Progress|JobID=j", "Success=0")
	c.succeed(submit, submit)
	c.expect("Submit|JobID=j|ChunkCount=3", "Success=0")
	c.expect("Claim|UserID=nobody|JobID=j", "Success=-1")
	c.expect("Claim|UserID=ann|JobID=j", "Success=1|Remaining=2|ChunkCount=2|ResourceID=j/0|ChunkID=0|Fence=6|Attempt=1"+first)
	c.expect("Claim|UserID=ann|JobID=j", "Success=1|Remaining=2|ChunkCount=2|ResourceID=j/1|ChunkID=1|Fence=7|Attempt=1|Experiment=x")
	c.expect("Claim|UserID=ben|JobID=j", "Success=0|Remaining=2|ChunkCount=2")
	c.expect("Progress|JobID=j", "Success=1|ChunkCount=2|Pending=0|Running=2|Closed=0|Failed=0")

	c.succeed("Save|UserID=ann|ResourceID=j/0|Savepoint=half|State="+awkwardText, "Release|UserID=ann|ResourceID=j/0")
	c.expect("Finish|UserID=ann|ResourceID=j/1|Outcome=close", "Success=1|Error="+missing)
	c.expect("Claim|UserID=ben|JobID=j", "Success=1|Remaining=2|ChunkCount=2|ResourceID=j/0|ChunkID=0|Fence=8|Attempt=2"+first+"|LastSavepoint=half|State="+awkwardText)
	c.expect("Progress|JobID=j", "Success=1|ChunkCount=2|Pending=1|Running=1|Closed=0|Failed=0"+
		"|{ChunkID=0|Status=running|Attempts=1|Error=abandoned}|{ChunkID=1|Status=pending|Attempts=1|Error="+missing+"}")
	c.expect("Claim|UserID=ben|JobID=j", "Success=1|Remaining=2|ChunkCount=2|ResourceID=j/1|ChunkID=1|Fence=9|Attempt=2|Experiment=x")
	c.succeed("Finish|UserID=ben|ResourceID=j/0|Outcome=close|Outputs="+outputs, "Finish|UserID=ben|ResourceID=j/1|Outcome=fail|Code=-28|Error="+awkwardText)

	const counts, second = "Success=1|ChunkCount=2|Pending=0|Running=0|Closed=1|Failed=1", "|{ChunkID=1|Status=failed|Attempts=2|Error=" + awkwardText + "|Code=-28}"
	c.expect("Progress|JobID=j", counts+"|{ChunkID=0|Status=closed|Attempts=2|Outputs="+outputs+"}"+second)
	c.expect("Progress|JobID=j|From=1", counts+second)
	c.expect("Claim|UserID=ben|JobID=j|Wait=300", "Success=0|Remaining=0|ChunkCount=2")
	c.succeed("Discard|JobID=j")
	c.expect("Discard|JobID=j", "Success=0")
}

func guardWithToken(c wireClient) {
	const cy, token = "|UserID=cy", "|Token=private-token"
	c.succeed("Begin"+cy+token, "Submit|JobID=k|ChunkCount=1")
	for _, step := range [][2]string{
		{"Ask|ToUserID=cy|Text=a|Wait=0.01", "Success=0"},
		{"Requests|Wait=100", "Success=1|{RequestID=3|FromUserID=cy|Text=a}"},
		{"Reply|RequestID=3|Text=b", "Success=0"},
		{"Claim|JobID=k|Wait=100", "Success=1|Remaining=1|ChunkCount=1|ResourceID=k/0|ChunkID=0|Fence=10|Attempt=1"},
		{"Save|ResourceID=k/0|State=c", "Success=1"},
		{"Load|ResourceID=k/0", "Success=1|State=c"},
		{"Finish|ResourceID=k/0|Outcome=close", "Success=1"},
	} {
		c.expect(step[0]+cy, "Success=-2")
		c.expect(step[0]+cy+"|Token=other", "Success=-2")
		c.expect(step[0]+cy+token, step[1])
	}
}

func TestStateOfManyLinesCrossesProtocols(t *testing.T) {
	t.Parallel()
	c := newWireClient(t, h.Start(t, h.APIConfig), wireJSON)
	c.succeed("Bind|UserID=ann|ResourceID=doc")
	for writerName, writer := range wireProtocols {
		state := "\uFEFF" + writerName + "\t" + awkwardText
		if writerName != "Basic" {
			state += "\r\n\r\na\rb\n\u0085\u2028\uFFFD\r\n"
		}
		c.protocol = writer
		c.succeed("Save|UserID=ann|ResourceID=doc|State=" + state)
		for _, c.protocol = range wireProtocols {
			c.expect("Load|UserID=ann|ResourceID=doc", "Success=1|State="+state)
		}
	}
}

func TestAskedIsHeardOnTheStream(t *testing.T) {
	t.Parallel()
	c := newWireClient(t, h.Start(t, h.APIConfig), wireJSON)
	filter := url.QueryEscape(`type == "asked" && user == "ben"`)
	response, err := (&http.Client{Timeout: h.Patience}).Get(c.server.URL + "/default/events?filter=" + filter)
	h.Check(t, err)
	defer response.Body.Close()
	c.expect("Ask|UserID=ben|ToUserID=ann|Text=for another", "Success=0")
	answered := c.startWaiting("Ask|ToUserID=ben|Text="+awkwardText+"\n", "ann")

	lines := bufio.NewScanner(response.Body)
	for !strings.HasPrefix(lines.Text(), "data: ") {
		if !lines.Scan() {
			t.Fatalf("the stream ended without the event: %v", lines.Err())
		}
	}
	var event struct {
		Data struct {
			RequestID        json.Number
			FromUserID, Text string
		}
	}
	h.Check(t, json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data: ")), &event))
	if event.Data.FromUserID != "ann" || event.Data.Text != awkwardText+"\n" {
		t.Fatalf("heard %s", lines.Text())
	}
	c.succeed("Reply|UserID=ben|Text=yes|RequestID=" + event.Data.RequestID.String())
	answered("Success=1|Reply=yes")
}

func TestSOAPClientsHandWorkOver(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"zeep_handover.py", "php_handover.php", "AxisHandover.java"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			kind := driverKinds[strings.Replace(filepath.Ext(file), ".java", ".sh", 1)]
			if h.Command(t, kind.interpreter, kind.probe...).Run() != nil {
				h.Missing(t, "a SOAP client", "apt-get install "+kind.packages)
			}
			command := []string{kind.interpreter}
			if filepath.Ext(file) == ".java" {
				jars := strings.Fields("axis axis-jaxrpc axis-saaj commons-discovery commons-logging wsdl4j javax.activation javax.mail")
				command = []string{"java", "-XX:TieredStopAtLevel=1", "-cp", "/usr/share/java/" + strings.Join(jars, ".jar:/usr/share/java/") + ".jar"}
			}
			server := h.Start(t, h.APIConfig)
			command = append(command, filepath.Join(h.Root(t), "integration", "testdata", file), server.URL+"/default?wsdl")
			if output, err := server.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
		})
	}
}
