package protocol_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// discardWriter keeps the cost of recording a reply out of a benchmark.
type discardWriter struct {
	header http.Header
	status int
}

func (d *discardWriter) Header() http.Header         { return d.header }
func (d *discardWriter) WriteHeader(status int)      { d.status = status }
func (d *discardWriter) Write(p []byte) (int, error) { return len(p), nil }

func benchmarkPost(b *testing.B, service *fakeService, contentType, body string) {
	b.Helper()
	w, r, content := &discardWriter{header: http.Header{}}, newPost(contentType, body), strings.NewReader(body)
	r.Body = io.NopCloser(content)
	b.ReportAllocs()
	for b.Loop() {
		content.Reset(body)
		if service.serve(w, r); w.status != http.StatusOK {
			b.Fatalf("status %d", w.status)
		}
	}
}

func BenchmarkBind(b *testing.B) {
	soapCall := `<m:Bind xmlns:m="urn:arcs"><UserID>ann</UserID><ResourceID>doc</ResourceID><Capacity>20</Capacity></m:Bind>`
	for _, c := range []struct{ name, contentType, body string }{
		{"Basic", plainType, "Bind\nann\ndoc\n20"},
		{"JSON", jsonType, jsonBind(`,"Capacity":20`)},
		{"FormPost", formType, formBind + "&Capacity=20"},
		{"Multipart", multipartType, parts(multipartBind, part("Capacity", "20"))},
		{"SOAP11", soap11Type, declaring("UTF-8", envelope(soapCall))},
		{"SOAP12", soap12Type + `; charset=utf-8; action="urn:arcs#Bind"`, declaring("UTF-8", envelopeIn(soap12Namespace, soapCall))},
	} {
		b.Run(c.name, func(b *testing.B) { benchmarkPost(b, newService(), c.contentType, c.body) })
	}
}

func BenchmarkArray(b *testing.B) {
	for _, size := range []int{1, 100, 1000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			service := newService()
			service.result.Fence = 123456
			benchmarkPost(b, service, jsonType, arrayOf(size, jsonBind(`,"Capacity":20`)))
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/call")
		})
	}
}

func BenchmarkInfoOfTenThousandBindings(b *testing.B) {
	row := rules.BindingRow{User: "ann", Resource: "doc", Initial: at(1), Update: at(2), Capacity: 20, Data: "note"}
	service := serviceWith(nil, slices.Repeat([]rules.BindingRow{row}, 10_000)...)
	b.Run("Basic", func(b *testing.B) { benchmarkPost(b, service, plainType, "Info") })
	b.Run("JSON", func(b *testing.B) { benchmarkPost(b, service, jsonType, jsonInfo) })
	b.Run("SOAP", func(b *testing.B) { benchmarkPost(b, service, soap11Type, envelope("<Info/>")) })
}

// BenchmarkPair sets the two calls that work a chunk beside the two that hold a resource.
func BenchmarkPair(b *testing.B) {
	service := newService()
	service.result = arcs.Result{Decision: rules.Decision{Code: rules.Success, Fence: 123456}, Work: &work.Answer{ChunkCount: 1000, Remaining: 500, Resource: "j/500", Chunk: 500, Attempt: 1}}
	for _, text := range []string{"Bind|UserID=ann|ResourceID=doc", "Release|UserID=ann|ResourceID=doc", "Claim|UserID=ann|JobID=j", finishDoc + "close"} {
		call := parseCall(text)
		b.Run(call.method+"/Basic", func(b *testing.B) { benchmarkPost(b, service, plainType, call.basic()) })
		b.Run(call.method+"/JSON", func(b *testing.B) { benchmarkPost(b, service, jsonType, call.json()) })
	}
}
