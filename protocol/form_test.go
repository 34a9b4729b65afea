package protocol_test

import (
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

const formBind = "Method=Bind&UserID=ann&ResourceID=doc"

var multipartBind = part("Method", "Bind") + part("UserID", "ann") + part("ResourceID", "doc")

func TestFormCalls(t *testing.T) {
	testGoodCalls(t, []goodCall{
		{"any order", formType, "Threshold=1.5&UserID=a+b%2B&Method=Begin", begin("a b+", 1.5)},
		{"no content type", "", "Method=CheckIn&UserID=ann", checkIn("ann")},
		{"spaces", formType, "Method=+CheckIn+&UserID=%20ann%0A", checkIn("ann")},
		{"empty fields", formType, "&Method=Info&&UserID=&ResourceID&", arcs.Command{}},
		{"empty Capacity and Data", formType, formBind + "&Capacity=+&Data=", bind("")},
		{"blank lines", formType, "\r\n\n" + formBind + "&Data=x \r\n \n", bind("x ")},
		{"escaped line ends", formType, formBind + "&Data=+x%0D%0A\n", bind(" x\r\n")},
		{"raw semicolon, equals and line end", formType, formBind + "&Data=a;b=c\nd", bind("a;b=c\nd")},
		{"Data of spaces", formType, formBind + "&Data=++", bind("  ")},

		{"multipart", multipartType, parts(multipartBind, part("Capacity", " 4\n"), part("Data", " a%41+\r\n")), bind(" a%41+\r\n", 4)},
		{"multipart with blank lines", multipartType, "\r\n" + parts(multipartBind) + "\r\n", bind("")},
		{"multipart with a mark", multipartType, mark + parts(multipartBind), bind("")},
		{"multipart with LF", multipartType, strings.ReplaceAll(parts(multipartBind), "\r", ""), bind("")},
		{"Data starting with U+FEFF", multipartType, parts(multipartBind, part("Data", mark+"x")), bind(mark + "x")},
		{"unquoted part name", multipartType, parts(multipartBind, "--cut\r\ncontent-disposition: form-data; name=Data\r\n\r\nx\r\n"), bind("x")},
		{"file", multipartType, parts(multipartBind, part(`Data"; filename="a.txt`, "x", "Content-Type: application/octet-stream")), bind("x")},
		{"base64 part", multipartType, parts(multipartBind, part("Data", "w6k=", "Content-Transfer-Encoding: BASE64")), bind("é")},
		{"quoted-printable part", multipartType, parts(multipartBind, part("Data", "=C3=A9", "Content-Transfer-Encoding: quoted-printable")), bind("é")},
	})
}

func TestBadFormCalls(t *testing.T) {
	testBadCalls(t, []badCall{
		{"no Method", formType, "UserID=ann", 400, "no Method field"},
		{"empty Method", formType, "Method=&UserID=ann", 400, "names no method"},
		{"letter case of Method", formType, "method=Info", 400, `unknown field "method": did you mean "Method"?`},
		{"letter case of an argument", formType, "Method=End&UserId=ann", 400, `unknown End argument "UserId": did you mean "UserID"?`},
		{"another method's argument", formType, "Method=End&UserID=ann&Data=" + secret, 400, `unknown End argument "Data"`},
		{"repeated Method", formType, "Method=Info&Method=Info", 400, "Method is given more than once"},
		{"repeated after empty", formType, "Method=End&UserID=&UserID=ann", 400, "UserID is given more than once"},
		{"empty user", formType, "Method=End&UserID=+", 400, "End needs UserID"},
		{"line end in a name", formType, "Method=End&UserID=a%0D%0A1", 400, `UserID "a\r\n1"`},
		{"bad escape", formType, formBind + "&Data=" + secret + "%", 400, `"Data" has a bad percent escape`},
		{"many fields", formType, "Method=Info" + strings.Repeat("&a=", 1000), 400, "too many arguments"},

		{"no boundary", "multipart/form-data", parts(multipartBind), 400, "names no boundary"},
		{"cut short in a value", multipartType, multipartBind + part("Data", secret), 400, "closing boundary"},
		{"cut short in headers", multipartType, multipartBind + "--cut\r\n", 400, "closing boundary"},
		{"malformed headers", multipartType, parts("--cut\r\n" + secret + "\r\n\r\n\r\n"), 400, "malformed"},
		{"nameless part", multipartType, parts(multipartBind, part("", secret)), 400, "no form-data name"},
		{"repeated part", multipartType, parts(multipartBind, part("UserID", "bob")), 400, "UserID is given more than once"},
		{"bad base64 part", multipartType, parts(multipartBind, part("Data", "!", "Content-Transfer-Encoding: base64")), 400, "badly encoded"},
		{"many parts", multipartType, parts(strings.Repeat(multipartBind, 100)), 400, "too many arguments"},
	})
}
