package protocol

import (
	"errors"
	"net/http"
	"strings"
	"unicode"
)

const (
	lineEnds  = "\r\n"
	plainText = "text/plain; charset=utf-8"
	// foreignMarks occur early in a form, XML or JSON, and in no method name.
	foreignMarks = "=<{"
)

func decodeBasic(r request, c *call) error {
	text, err := decodeBody(r.body, r.charset)
	if err != nil {
		return err
	}
	line, rest := cutLine(strings.TrimLeftFunc(text, unicode.IsSpace))
	if strings.ContainsAny(line, foreignMarks) {
		// The line may be a whole call, Data included, so it is not quoted.
		return errors.New("the first line is not a method name: send a form as application/x-www-form-urlencoded, SOAP as text/xml, and JSON as application/json")
	}
	if err := c.choose(line); err != nil {
		return err
	}
	for position, a := range c.method.positional() {
		if a.rest {
			line, rest = strings.TrimRight(rest, lineEnds), ""
		} else {
			line, rest = cutLine(rest)
		}
		if err := c.set(position, line); err != nil {
			return err
		}
	}
	if strings.TrimSpace(rest) != "" {
		return c.method.surplus()
	}
	return nil
}

// cutLine splits text at its first CRLF, CR or LF.
func cutLine(text string) (line, rest string) {
	end := strings.IndexAny(text, lineEnds)
	switch {
	case end < 0:
		return text, ""
	case strings.HasPrefix(text[end:], "\r\n"):
		return text[:end], text[end+2:]
	default:
		return text[:end], text[end+1:]
	}
}

// textWriter answers Basic and FormPost calls.
type textWriter struct{}

var flattenCell = strings.NewReplacer("\r\n", " ", "\r", " ", "\n", " ", "\t", " ")

func (textWriter) writeReply(w http.ResponseWriter, m *method, content reply) {
	setExtraHeaders(w, m, content)
	out := startReply(w, http.StatusOK, plainText)
	defer out.finish()
	writeTextResults(out, m, content.results)
	for i, rows := range content.tables {
		out.write("\r\n\r\n")
		first := true
		for row := range rows {
			if !first {
				out.write("\r\n")
			}
			first = false
			writeTextRow(out, m.Tables[i].withoutExtras(row))
			if out.failed {
				return
			}
		}
	}
}

// writeTextResults puts one on each line, or all on one line where tables follow.
// Only a method's last result may have line ends of its own, so it needs no escaping.
func writeTextResults(out *output, m *method, results []string) {
	for results[len(results)-1] == "" {
		results = results[:len(results)-1]
	}
	separator := "\r\n"
	if len(m.Tables) > 0 {
		separator = "\t"
	}
	out.write(results[0])
	for _, result := range results[1:] {
		out.write(separator, result)
	}
}

func writeTextRow(out *output, cells []string) {
	for i, cell := range cells {
		if i > 0 {
			out.write("\t")
		}
		_, err := flattenCell.WriteString(out.buffer, cell)
		out.note(err)
	}
}

func (textWriter) writeFailure(w http.ResponseWriter, f *failure) {
	out := startReply(w, f.status, plainText)
	defer out.finish()
	out.write(f.line())
}
