package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func postSOAP(document string) h.Request {
	return h.PostJSON("/default", document).With("Content-Type", "text/xml")
}

func soapBody(body string) string { return "<Envelope><Body>" + body + "</Body></Envelope>" }

func TestOversizedCallsChangeNothing(t *testing.T) {
	t.Parallel()
	s := startCapped(t, 200)
	s.succeed(1, 1, func(int) string { return beginJSON("ann") })
	s.succeed(10_000, 1000, func(n int) string { return bindJSON("ann", fmt.Sprint(n), "") })
	before := s.api.Info()

	entities := `<!ENTITY e0 "ha">`
	for n := range 30 {
		entities += fmt.Sprintf(`<!ENTITY e%d "%s">`, n+1, strings.Repeat(fmt.Sprintf("&e%d;", n), 10))
	}
	post := func(body string) h.Request { return h.PostJSON("/default", body) }
	afterBegin := func(count int, call string) h.Request {
		return post("[" + beginJSON("ben") + strings.Repeat(","+call, count) + "]")
	}
	const bad, large, fault = http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusInternalServerError
	for _, c := range []struct {
		request h.Request
		status  int
		mention string
	}{
		{postSOAP("<Envelope><Header>" + strings.Repeat("<a>", 300_000)), fault, "nested over 64"},
		{postSOAP("<!DOCTYPE a [" + entities + "]>" + soapBody("<Begin><UserID>&e30;</UserID></Begin>")), fault, "DOCTYPE"},
		{postSOAP(soapBody(`<Begin><UserID href="#a"/></Begin><v id="a" href="#b"/><v id="b" href="#a"/>`)), fault, "form a loop"},
		{postSOAP(soapBody(`<Begin xmlns="` + privateText(1025) + `"><UserID>ben</UserID></Begin>`)), fault, "namespace is too large"},
		{post(`{"Method":"Begin","UserID":` + strings.Repeat("[", 1_000_000)), bad, "JSON syntax error"},
		{post(`{"Method":"Publish","Attributes":` + strings.Repeat(`{"a":`, 9000) + "1" + strings.Repeat("}", 9001)), bad, "not a string, a number or a boolean"},
		{post(beginJSON(privateText(1025))), large, "limit is 1024"},
		{post(bindJSON("ann", "0", privateText(16<<10+1))), large, "limit is 16384"},
		{afterBegin(1000, beginJSON("cy")), large, "limit is 1000 calls"},
		{afterBegin(17, `{"Method":"Info"}`), bad, "at most 16"},
		{afterBegin(999, `{"Method":"Info","UserID":"ann"}`), large, "limit is 300000"},
	} {
		s.flood(4, c.request, c.status, c.mention)
	}
	for _, c := range []stalled{
		s.stall(large, s.Addr, "POST /default", "Content-Length: 1000000000000\r\n", ""),
		s.stall(large, s.Addr, "POST /default", "Transfer-Encoding: chunked\r\n", "100001\r\nEnd\nann"+strings.Repeat(" ", 1<<20-6)+"\r\n0\r\n\r\n"),
	} {
		text, _ := c.rest()
		h.ExpectMention(t, text, "limit is 1048576 bytes")
	}
	h.ExpectUnchanged(t, s.api, before)
}

func TestLargeBodiesTakeTurns(t *testing.T) {
	t.Parallel()
	s := startCapped(t, 500)
	var uploads []stalled
	for range 128 {
		uploads = append(uploads, s.stallUpload(1<<20))
	}
	large := h.PostJSON("/default", beginJSON("ben")+strings.Repeat(" ", 1_000_000))
	s.flood(300, large, http.StatusServiceUnavailable, "too many large requests")
	s.api.Expect(-1, h.CheckIn("ben"))
	s.stall(http.StatusOK, s.Addr, "POST /default", "Transfer-Encoding: chunked\r\n", "9\r\nBegin\nann\r\n0\r\n\r\n")

	for _, upload := range uploads {
		upload.conn.Close()
	}
	h.Eventually(t, "a large body is read", func() bool { return s.Send(large).Status == http.StatusOK })
	// Decoding each of these takes some forty times its size.
	s.flood(32, postSOAP("<Envelope"+strings.Repeat(` a=""`, 50_000)+"/>"), http.StatusInternalServerError, "names no method")
	h.ExpectRows(t, s.api.Info(), "ann|0", "ben|0")
}

func TestOneVisitorsLongPollsAreBounded(t *testing.T) {
	t.Parallel()
	s := startCapped(t, 150)
	s.Expect(h.Admitted, h.Visit("ann", "/"))
	s.Expect(h.Full, h.Visit("ben", "/"))
	const allowed, surplus = 64, 200
	statuses := make(chan int)
	for range allowed + surplus {
		go func() {
			reply, _ := s.TrySend(h.Visit("ben", "/").With("Arcs-Action", "wait"))
			statuses <- reply.Status
		}()
	}
	expect := func(count, want int) {
		for range count {
			if got := <-statuses; got != want {
				t.Errorf("a poll got %d, want %d", got, want)
			}
		}
	}
	expect(surplus, http.StatusServiceUnavailable)
	s.api.Expect(1, h.End("ann"))
	expect(allowed, http.StatusOK)
	s.Expect(h.Admitted, h.Visit("ben", "/"))
}
