package protocol_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

func withHeader(header, document string) string {
	return strings.Replace(document, "<e:Body>", "<e:Header>"+header+"</e:Header><e:Body>", 1)
}

func TestSOAPCalls(t *testing.T) {
	ann := checkIn("ann")
	testGoodCalls(t, []goodCall{
		{"1.1", soap11Type, soapCheckIn("ann"), ann},
		{"application/xml", "application/xml", soapCheckIn("ann"), ann},
		{"1.2", soap12Type + `; action="urn:arcs#Info"`, envelopeIn(soap12Namespace, "<Info/>"), arcs.Command{}},
		{"unquoted action", soap12Type + ";action=urn:arcs#CheckIn;charset=latin1", soapCheckIn("\xE9"), checkIn("é")},
		{"no namespace", soap11Type, "<Envelope><Body><CheckIn><UserID>ann</UserID></CheckIn></Body></Envelope>", ann},
		{"layout", soap11Type, "\n" + declaring("UTF-8", "\n<!-- a -->"+envelope("\n<?pi?><CheckIn>\r\n\t<UserID>\n ann\n</UserID> </CheckIn>\n")) + "\n\n", ann},
		{"any order and namespace", soap11Type, envelope(`<Begin xmlns="urn:a"><b:Threshold xmlns:b="urn:b">2</b:Threshold><UserID>ann</UserID></Begin>`), begin("ann", 2)},
		{"header", soap11Type, withHeader(`<End e:mustUnderstand="1"><UserID>bob</UserID><Body/></End>`, soapCheckIn("ann")), ann},
		{"other types", soap11Type, envelope(`<CheckIn><UserID i:type="xsd:int">007</UserID></CheckIn>`), checkIn("007")},

		{"param", soap11Type, envelope(`<Bind><param0>ann</param0><param1>doc</param1><param2 i:nil="true"/><param3>x</param3></Bind>`), bind("x")},
		{"arg with a gap", soap11Type, envelope(`<Bind><arg0>ann</arg0><arg1>doc</arg1><arg3>5</arg3></Bind>`), bind("5")},
		{"c-gensym", soap11Type, envelope(`<Bind><c-gensym9>ann</c-gensym9><c-gensym11>doc</c-gensym11><c-gensym13>5</c-gensym13></Bind>`), bind("", 5)},
		{"names, then a position", soap11Type, soapBind(`<c-gensym3>5</c-gensym3>`), bind("", 5)},

		{"nil", soap11Type, soapBind(`<Capacity i:nil="1"/><Data i:nil="true">x</Data>`), bind("")},
		{"not nil", soap11Type, soapBind(`<Capacity i:nil="false">2</Capacity><Data xmlns:nil="1" xmlns:href="a">x</Data>`), bind("x", 2)},
		{"empty", soap11Type, soapBind(`<Capacity> </Capacity><Data/>`), bind("")},
		{"Data of spaces", soap11Type, soapBind(`<Data> </Data>`), bind(" ")},
		{"Data in pieces", soap11Type, soapBind("<Data> &lt;<!-- no --><![CDATA[<&amp;]]>&#13;\n\t</Data>"), bind(" <<&amp;\r\n\t")},
		{"base64", soap11Type, soapBind("<Data i:type='x:base64Binary'>IMOp\n Cg==</Data>"), bind(" é\n")},
		{"SOAP-ENC base64", soap11Type, soapBind("<Data i:type='enc:base64'>w6k=</Data>"), bind("é")},

		{"multiRef", soap11Type, soapBind(`<Capacity href="#a"/><Data href="#b"/>`, `<r id="b" i:type="x:base64Binary">w6k=</r><r id="a">3</r>`), bind("é", 3)},
		{"chain", soap11Type, soapBind(`<Capacity href="#a"/>`, `<r id="a" href="#b"/><r id="b">3</r>`), bind("", 3)},
		{"reference to nil", soap11Type, soapBind(`<Capacity href="#a"/>`, `<r id="a" i:nil="true"/>`), bind("")},
		{"1.2 ref to an argument", soap12Type, soapBind(`<Capacity xmlns:c="urn:c" c:id="a">3</Capacity><Data xmlns:c="urn:c" c:ref="a"/>`), bind("3", 3)},

		{"surrogates", soap11Type, soapCheckIn("&#xE9;&#xd83d;&#xDE00;&amp;&#55357;&#056833;"), checkIn("é😀&😁")},
		{"surrogates in a multiRef", soap11Type, soapBind(`<Data href="#a"/>`, `<r id="a">&#xD83D;&#xDE00;&#13;</r>`), bind("😀\r")},
		{"genuine U+FFFD", soap11Type, soapCheckIn("\uFFFD&#xFFFD;&amp;#xD83D;"), checkIn("\uFFFD\uFFFD&#xD83D;")},
		{"surrogates in CDATA", soap11Type, soapCheckIn("<![CDATA[\uFFFD&#xD83D;&#xDE00;&#xD83D;]]>"), checkIn("\uFFFD&#xD83D;&#xDE00;&#xD83D;")},
		{"surrogate in a comment", soap11Type, soapCheckIn("\uFFFD<!-- &#xD83D; -->"), checkIn("\uFFFD")},
	})
}

func TestBadSOAPCalls(t *testing.T) {
	var manyIDs strings.Builder
	for id := range 100 {
		fmt.Fprintf(&manyIDs, `<r id="%d"/>`, id)
	}
	var calls []badCall
	for _, c := range []struct{ name, body, cause string }{
		{"empty", "", "names no method"},
		{"empty Body", envelope(""), "names no method"},
		{"not XML", "CheckIn\nann", "holds text"},
		{"no Envelope", "<Info/>", `"Info", not a SOAP Envelope`},
		{"unknown version", envelopeIn("urn:x", "<Info/>"), `unknown Envelope namespace "urn:x"`},
		{"cut short", strings.TrimSuffix(soapCheckIn("ann"), "</e:Envelope>"), "unexpected EOF"},
		{"cut short in the Header", "<Envelope><Header><a>", "unexpected EOF"},
		{"two envelopes", soapCheckIn("ann") + soapCheckIn("bob"), "after the Envelope"},
		{"two calls", envelope("<Info/><End/>"), "one call at a time"},
		{"DOCTYPE", `<!DOCTYPE a [<!ENTITY u "ann">]>` + soapCheckIn("&u;"), "DOCTYPE"},
		{"deep", withHeader(strings.Repeat("<a>", 1000), soapCheckIn("ann")), "nested over 64 deep"},
		{"letter case of a method", envelope("<info/>"), `did you mean "Info"?`},
		{"letter case of an argument", soapBind("<data>" + secret + "</data>"), `did you mean "Data"?`},
		{"unknown nil argument", soapBind(`<Colour i:nil="true"/>`), `unknown Bind argument "Colour"`},
		{"repeated", envelope("<End><UserID>a</UserID><UserID>a</UserID></End>"), "UserID is given more than once"},
		{"repeated by position", soapBind("<arg0>bob</arg0>"), "UserID is given more than once"},
		{"surplus", soapBind("<param4/>"), "too many arguments"},
		{"many arguments", soapBind(strings.Repeat("<Data/>", 100)), "too many arguments"},
		{"nil user", envelope(`<End><UserID i:nil="true"/></End>`), "End needs UserID"},
		{"text for arguments", envelope("<Info>ann</Info>"), "Info holds text"},
		{"nested element", soapBind("<Data>a<" + secret + "/></Data>"), `"Data" holds an element`},
		{"raw ampersand", soapBind("<Data>&" + secret + ";</Data>"), `line 1, inside "Data"`},
		{"long Data", soapBind("<Data>" + strings.Repeat(secret, 5000) + "</Data>"), "Data is too large"},
		{"long body", soapCheckIn("ann") + strings.Repeat(" ", 1<<20), "the body is too large"},
		{"markup in an error", soapBind("<Capacity>&lt;&amp;</Capacity>"), `Capacity "<&"`},
		{"bad base64", soapBind(`<Data i:type="x:base64Binary">` + secret + `!</Data>`), "Data is not valid base64"},
		{"Latin-1 in base64", soapBind(`<Data i:type="x:base64Binary">6Q==</Data>`), "Data is not valid UTF-8"},
		{"dangling reference", soapBind(`<Capacity href="#a"/>`), `Capacity refers to "a"`},
		{"loop", soapBind(`<Capacity href="#a"/>`, `<r id="a" href="#b"/><r id="b" href="#a"/>`), "form a loop"},
		{"reference to itself", soapBind(`<Capacity id="a" ref="a"/>`), "form a loop"},
		{"reference and text", soapBind(`<Capacity href="#a">2</Capacity>`, `<r id="a">3</r>`), "both a reference and text"},
		{"repeated id", soapBind(`<Capacity href="#a"/>`, `<r id="a">2</r><r id="a">3</r>`), `the id "a" is given more than once`},
		{"many ids", soapBind("", manyIDs.String()), "over 64 elements"},
		{"nested multiRef", soapBind(`<Capacity href="#a"/>`, `<r id="a"><v>3</v></r>`), "holds an element"},
		{"lone high half", soapCheckIn("a&#xD83D;"), "half of a surrogate pair"},
		{"lone low half", soapCheckIn("&#xDE00;&#65;"), "half of a surrogate pair"},
		{"swapped halves", soapCheckIn("&#xDE00;&#xD83D;"), "half of a surrogate pair"},
		{"parted halves", soapCheckIn("&#xD83D;a&#xDE00;"), "half of a surrogate pair"},
	} {
		calls = append(calls, badCall{c.name, soap11Type, c.body, 500, c.cause})
	}
	testBadCalls(t, calls)
}
