package protocol_test

import (
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

func TestBasicCalls(t *testing.T) {
	testGoodCalls(t, []goodCall{
		{"Begin", plainType, "Begin\nann\n600", begin("ann", 600)},
		{"Begin without Threshold", plainType, "Begin\nann", arcs.Command{Op: arcs.Begin, User: "ann"}},
		{"Bind", plainType, "Bind\nann\ndoc\n-3\nnote", bind("note", -3)},
		{"Release", plainType, "Release\nann\ndoc", arcs.Command{Op: arcs.Release, User: "ann", Resource: "doc"}},
		{"End", plainType, "End\nann", arcs.Command{Op: arcs.End, User: "ann"}},
		{"Info of all", plainType, "Info", arcs.Command{}},
		{"Info of a resource", plainType, "Info\n\ndoc", arcs.Command{Resource: "doc"}},
		{"mixed line ends", plainType, "Bind\rann\r\ndoc\n2\r", bind("", 2)},
		{"blank lines and spaces", plainType, "\r\n \n CheckIn\t\n ann lee \n\n \r\n", checkIn("ann lee")},
		{"skipped Capacity", plainType, "Bind\r\nann\r\ndoc\r\n \r\nnote", bind("note")},
		{"Data of many lines", plainType, "Bind\nann\ndoc\n\n\n a\r\n\tb \r\n\n", bind("\n a\r\n\tb ")},
		{"Data of spaces", plainType, "Bind\nann\ndoc\n\n  \n", bind("  ")},
		{"empty Data", plainType, "Bind\nann\ndoc\n\n\r\n\n", bind("")},
		{"longest Data", plainType, "Bind\nann\ndoc\n\n" + strings.Repeat("d", 16384), bind(strings.Repeat("d", 16384))},
		{"longest identifier", plainType, "CheckIn\n" + strings.Repeat("u", 1024), checkIn(strings.Repeat("u", 1024))},
		{"type in capitals", "Text/PLAIN ; Charset=\"UTF-8\"", "CheckIn\nann", checkIn("ann")},
		{"no content type", "", "CheckIn\na+b%41", checkIn("a+b%41")},
		{"labelled as a form", formType, "\nBind\nann\ndoc\n\nMethod=End&x=1+%2", bind("Method=End&x=1+%2")},
		{"one word labelled as a form", formType, "Info", arcs.Command{}},
	})
}

func TestBadBasicCalls(t *testing.T) {
	testBadCalls(t, []badCall{
		{"empty", plainType, " \n", 400, "names no method"},
		{"letter case", plainType, "begin\nann", 400, `unknown method "begin": did you mean "Begin"?`},
		{"unknown method", plainType, "1\nann", 400, `unknown method "1": use one of Begin, Bind,`},
		{"long method", plainType, strings.Repeat("é", 9000), 400, `éé..."`},
		{"missing user", plainType, "Begin\n\n600", 400, "Begin needs UserID"},
		{"missing resource", plainType, "Release\nann", 400, "Release needs ResourceID"},
		{"surplus", plainType, "CheckIn\nann\n\n" + secret, 400, "CheckIn takes only UserID"},
		{"control character", plainType, "CheckIn\na\tb", 400, `UserID "a\tb" has the control character U+0009`},
		{"control character in Info", plainType, "Info\n\na\x00", 400, `ResourceID "a\x00"`},
		{"long identifier", plainType, "CheckIn\n" + strings.Repeat("é", 513), 413, "UserID is too large: 1026 bytes"},
		{"long Data", plainType, "Bind\nann\ndoc\n\n" + strings.Repeat(secret, 4096) + "!", 413, "Data is too large: 16385 bytes"},
		{"long body", plainType, "Info" + strings.Repeat("\n", 1<<20), 413, "the body is too large"},
		{"a form as text", plainType, "Method=Bind&Data=" + secret, 400, "send a form as"},
		{"SOAP as a form", formType, soapBind("<Data>" + secret + "</Data>"), 400, "SOAP as text/xml"},
		{"unknown type", "image/png", "Info", 415, `unknown content type "image/png"`},
		{"malformed type", "text/plain; charset", "Info", 415, "malformed content type"},
	})
}
