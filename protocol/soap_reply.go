package protocol

import (
	"iter"
	"net/http"
)

const (
	xmlDeclaration = `<?xml version="1.0" encoding="UTF-8"?>`
	xmlText        = "text/xml; charset=utf-8"
)

// soapVersion holds what differs between SOAP 1.1 and 1.2.
type soapVersion struct {
	namespace   string
	contentType string
	// The fault codes that blame the caller and the server.
	callerCode, serverCode string
	// The markup of a fault around its code and its reason.
	beforeCode, beforeReason, afterReason string
}

var (
	soap11 = &soapVersion{
		namespace:    "http://schemas.xmlsoap.org/soap/envelope/",
		contentType:  xmlText,
		callerCode:   "soap:Client",
		serverCode:   "soap:Server",
		beforeCode:   "<faultcode>",
		beforeReason: "</faultcode><faultstring>",
		afterReason:  "</faultstring>",
	}
	soap12 = &soapVersion{
		namespace:    "http://www.w3.org/2003/05/soap-envelope",
		contentType:  "application/soap+xml; charset=utf-8",
		callerCode:   "soap:Sender",
		serverCode:   "soap:Receiver",
		beforeCode:   "<soap:Code><soap:Value>",
		beforeReason: `</soap:Value></soap:Code><soap:Reason><soap:Text xml:lang="en">`,
		afterReason:  "</soap:Text></soap:Reason>",
	}
)

// soapWriter answers in the version of a request's envelope and the namespace
// of its method element.
type soapWriter struct {
	version   *soapVersion
	namespace string
}

func (s soapWriter) writeReply(w http.ResponseWriter, m *method, content reply) {
	setExtraHeaders(w, m, content)
	out := s.startEnvelope(w, http.StatusOK)
	defer finishEnvelope(out)
	// A default namespace would qualify the children too, which Axis cannot read.
	prefix := ""
	if s.namespace == "" {
		out.write("<", m.Name, "Response>")
	} else {
		prefix = "m:"
		out.write("<m:", m.Name, `Response xmlns:m="`)
		out.writeXML(s.namespace)
		out.write(`">`)
	}
	writeElements(out, m.Results, content.results)
	for i, rows := range content.tables {
		writeXMLTable(out, m.Tables[i], rows)
		if out.failed {
			return
		}
	}
	out.write("</", prefix, m.Name, "Response>")
}

func writeXMLTable(out *output, t table, rows iter.Seq[[]string]) {
	out.write("<", t.Name, ">")
	for row := range rows {
		out.write("<", t.Row, ">")
		writeElements(out, t.Columns, t.withoutExtras(row))
		out.write("</", t.Row, ">")
		if out.failed {
			return
		}
	}
	out.write("</", t.Name, ">")
}

func writeElements(out *output, fields []field, values []string) {
	for i, value := range values {
		f := &fields[i]
		if f.Optional && value == "" {
			continue
		}
		out.write("<", f.Name, ">")
		if f.Type.XML == typeString.XML {
			out.writeXML(value)
		} else {
			out.write(value)
		}
		out.write("</", f.Name, ">")
	}
}

func (s soapWriter) writeFailure(w http.ResponseWriter, f *failure) {
	status, code := http.StatusInternalServerError, s.version.callerCode
	if f.keepStatus {
		status = f.status
	}
	if f.status >= http.StatusInternalServerError {
		code = s.version.serverCode
	}
	out := s.startEnvelope(w, status)
	defer finishEnvelope(out)
	out.write("<soap:Fault>", s.version.beforeCode, code, s.version.beforeReason)
	out.writeXML(f.line())
	out.write(s.version.afterReason, "</soap:Fault>")
}

func (s soapWriter) startEnvelope(w http.ResponseWriter, status int) *output {
	out := startReply(w, status, s.version.contentType)
	out.write(xmlDeclaration, `<soap:Envelope xmlns:soap="`, s.version.namespace, `"><soap:Body>`)
	return out
}

func finishEnvelope(out *output) {
	out.write("</soap:Body></soap:Envelope>")
	out.finish()
}
