package harness

import (
	"fmt"
	"html"
	"mime/multipart"
	"net/url"
	"strings"
)

// Protocol is one way to write a call.
type Protocol struct {
	Name, ContentType string

	encode func(Call) string
}

// The namespaces of SOAP envelopes.
const (
	SOAP11Namespace = "http://schemas.xmlsoap.org/soap/envelope/"
	SOAP12Namespace = "http://www.w3.org/2003/05/soap-envelope"
)

const boundary = "next-argument"

// The protocols of the API.
var (
	Basic     = Protocol{"Basic", "text/plain", encodeBasic}
	FormPost  = Protocol{"FormPost", "application/x-www-form-urlencoded", encodeForm}
	Multipart = Protocol{"Multipart", "multipart/form-data; boundary=" + boundary, encodeMultipart}
	SOAP11    = Protocol{"SOAP 1.1", "text/xml; charset=utf-8", soapEncoder(SOAP11Namespace)}
	SOAP12    = Protocol{"SOAP 1.2", "application/soap+xml; charset=utf-8", soapEncoder(SOAP12Namespace)}

	Protocols = []Protocol{Basic, FormPost, Multipart, SOAP11, SOAP12}
)

type argument struct{ name, value string }

// arguments lists those that the call gives.
func (c Call) arguments() []argument {
	var given []argument
	for _, a := range []argument{
		{"UserID", c.UserID}, {"ResourceID", c.ResourceID},
		{"Threshold", c.Threshold}, {"Capacity", c.Capacity}, {"Data", c.Data}, {"Count", c.Count},
	} {
		if a.value != "" {
			given = append(given, a)
		}
	}
	return given
}

func encodeBasic(c Call) string {
	lines := []string{c.Method, c.UserID, c.ResourceID, c.Capacity, c.Data}
	if c.Method == "Begin" {
		lines = []string{c.Method, c.UserID, c.Threshold}
	}
	return strings.TrimRight(strings.Join(lines, "\r\n"), "\r\n")
}

func encodeForm(c Call) string {
	form := url.Values{"Method": {c.Method}}
	for _, a := range c.arguments() {
		form.Set(a.name, a.value)
	}
	return form.Encode()
}

func encodeMultipart(c Call) string {
	// Nothing here can fail: the boundary is valid, and the writer is memory.
	var body strings.Builder
	form := multipart.NewWriter(&body)
	_ = form.SetBoundary(boundary)
	for _, a := range append(c.arguments(), argument{"Method", c.Method}) {
		_ = form.WriteField(a.name, a.value)
	}
	form.Close()
	return body.String()
}

func soapEncoder(namespace string) func(Call) string {
	return func(c Call) string {
		var children strings.Builder
		for _, a := range c.arguments() {
			fmt.Fprintf(&children, "<%s>%s</%[1]s>", a.name, html.EscapeString(a.value))
		}
		return fmt.Sprintf(`<e:Envelope xmlns:e=%q><e:Body><a:%s xmlns:a="urn:arcs">%s</a:%[2]s></e:Body></e:Envelope>`,
			namespace, c.Method, &children)
	}
}
