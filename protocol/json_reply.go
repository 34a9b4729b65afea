package protocol

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	jsonType    = "application/json"
	problemType = "application/problem+json"
	// errorMember holds the problem of one call, in an array of results.
	errorMember = "Error"
)

// jsonWriter answers JSON calls.
type jsonWriter struct{}

func (jsonWriter) writeReply(w http.ResponseWriter, m *method, content reply) {
	out := startReply(w, http.StatusOK, jsonType)
	defer out.finish()
	writeJSONReply(out, m, content)
}

func writeJSONReply(out *output, m *method, content reply) {
	writeMembers(out, "{", m.Results, content.results)
	writeMembers(out, ",", m.extraResults, content.extras)
	for i, rows := range content.tables {
		out.write(`,"`, m.Tables[i].Name, `":[`)
		opening, columns := "{", slices.Concat(m.Tables[i].Columns, m.Tables[i].extraColumns)
		for row := range rows {
			writeMembers(out, opening, columns, row)
			out.write("}")
			if out.failed {
				return
			}
			opening = ",{"
		}
		out.write("]")
	}
	out.write("}")
}

// writeMembers puts before ahead of the first member, if there is one.
func writeMembers(out *output, before string, fields []field, values []string) {
	text := out.scratch[:0]
	for i, value := range values {
		f := &fields[i]
		if f.Optional && value == "" {
			continue
		}
		text = append(text, before...)
		text = append(text, '"')
		text = append(text, f.Name...)
		text = append(text, `":`...)
		before = ","
		switch {
		case f.Type.json == typeString.json:
			text = appendQuoted(text, value)
		case f.Type == typeNumbers:
			text = append(append(append(text, '['), value...), ']')
		default:
			text = append(text, value...)
		}
	}
	out.scratch = text
	_, err := out.buffer.Write(text)
	out.note(err)
}

func appendQuoted(text []byte, value string) []byte {
	// The only error is invalid UTF-8, and the string is sound even then.
	text, _ = jsontext.AppendQuote(text, value)
	return text
}

// problemFields are those of RFC 9457, and the place of a bad call in its array.
var problemFields = []field{
	named("title", typeString), named("status", typeInt), named("detail", typeString), optional("index", typeInt),
}

func (jsonWriter) writeFailure(w http.ResponseWriter, f *failure) {
	out := startReply(w, f.status, problemType)
	defer out.finish()
	writeProblem(out, f)
}

func writeProblem(out *output, f *failure) {
	writeMembers(out, "{", problemFields, []string{http.StatusText(f.status), strconv.Itoa(f.status), f.line(), f.index})
	out.write("}")
}
