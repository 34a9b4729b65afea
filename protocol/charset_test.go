package protocol_test

import "testing"

const mark = "\uFEFF"

func declaring(encoding, document string) string {
	return `<?xml version="1.0" encoding='` + encoding + `'?>` + document
}

func TestCharsets(t *testing.T) {
	const call = "CheckIn\r\nRené😀"
	rene, smiling := checkIn("René"), checkIn("René😀")
	testGoodCalls(t, []goodCall{
		{"UTF-8 mark", plainType, mark + call, smiling},
		{"little-endian mark", plainType, littleEndian(mark + call), smiling},
		{"big-endian mark, labelled as a form", formType, bigEndian(mark + call), smiling},
		{"mark over charset", plainType + "; charset=iso-8859-1", mark + call, smiling},
		{"mark over unknown charset", plainType + "; charset=unicode", littleEndian(mark + call), smiling},
		{"UTF-16LE", plainType + "; charset=UTF-16LE", littleEndian(call), smiling},
		{"UTF-16BE", plainType + "; charset=UTF-16BE", bigEndian(call), smiling},
		{"unmarked UTF-16, big-endian", plainType + "; charset=utf-16", bigEndian(call), smiling},
		{"unmarked UTF-16, little-endian", plainType + "; charset=utf-16", littleEndian(call), smiling},
		{"utf8", plainType + "; charset=utf8", call, smiling},
		{"ISO-8859-1 is not windows-1252", plainType + "; charset=latin1", "Bind\nann\ndoc\n\n\x80\xE9", bind("\u0080é")},
		{"windows-1252", plainType + "; charset=windows-1252", "Bind\nann\ndoc\n\n\x80\xE9", bind("€é")},
		{"Shift_JIS", plainType + "; charset=Shift_JIS", "CheckIn\n\x8E\x52", checkIn("山")},
		{"GB2312", plainType + "; charset=gb2312", "CheckIn\n\xC9\xBD", checkIn("山")},
		{"KS_C_5601-1987", plainType + "; charset=ks_c_5601-1987", "CheckIn\n\xBB\xEA", checkIn("산")},
		{"Windows-31J", plainType + "; charset=Windows-31J", "CheckIn\n\x8E\x52", checkIn("山")},
		{"TIS-620", plainType + "; charset=TIS-620", "CheckIn\n\xA1", checkIn("ก")},
		{"genuine U+FFFD", plainType, "CheckIn\n\uFFFD", checkIn("\uFFFD")},
		{"genuine U+FFFD in UTF-16", plainType, bigEndian(mark + "CheckIn\n\uFFFD"), checkIn("\uFFFD")},

		{"form with a mark", formType + "; charset=latin1", mark + "Method=CheckIn&UserID=Ren%C3%A9", rene},
		{"form in UTF-16", formType, littleEndian(mark + "Method=CheckIn&UserID=Ren%C3%A9😀\r\n"), smiling},
		{"form with a charset", formType + "; charset=ISO-8859-1", "Method=CheckIn&UserID=Ren%E9", rene},
		{"form with raw Latin-1", formType + "; charset=ISO-8859-1", "Method=CheckIn&UserID=Ren\xE9", rene},
		{"form with _charset_", formType, "Method=CheckIn&UserID=Ren%E9&_charset_=windows-1252", rene},
		{"multipart with _charset_", multipartType, parts(part("Method", "CheckIn"), part("UserID", "Ren\xE9"), part("_charset_", "ISO-8859-1")), rene},
		{"multipart with a charset", multipartType + "; charset=latin1", parts(part("Method", "CheckIn"), part("UserID", "Ren\xE9")), rene},
		{"part over _charset_", multipartType, parts(part("_charset_", "UTF-8"), part("Method", "CheckIn"), part("UserID", "Ren\xE9", "Content-Type: text/plain; charset=latin1")), rene},
		{"parts with marks", multipartType, parts(part("Method", mark+"CheckIn"), part("UserID", littleEndian(mark+"René"))), rene},

		{"XML declaration", soap11Type, declaring("ISO-8859-1", soapCheckIn("Ren\xE9")), rene},
		{"XML declaration after blank lines", soap11Type, "\r\n" + declaring("cp1252", soapCheckIn("Ren\xE9")), rene},
		{"charset over declaration", soap11Type + "; charset=utf-8", declaring("utf-16", soapCheckIn("René")), rene},
		{"mark over declaration", soap11Type, mark + declaring("ISO-8859-1", soapCheckIn("René")), rene},
		{"XML with a UTF-16 mark", soap11Type + "; charset=utf-8", bigEndian(mark + soapCheckIn("René")), rene},
		{"unmarked XML, little-endian", soap11Type, littleEndian(declaring("UTF-16LE", soapCheckIn("René"))), rene},
		{"unmarked XML, big-endian", soap11Type, bigEndian(declaring("UTF-16", soapCheckIn("René"))), rene},
	})
}

func TestInvalidText(t *testing.T) {
	start := littleEndian(mark + "CheckIn\nann")
	testBadCalls(t, []badCall{
		{"undeclared Latin-1", plainType, "CheckIn\nRen\xE9", 400, "not valid UTF-8"},
		{"surrogate in UTF-8", plainType, "CheckIn\n\xED\xA0\xBD", 400, "not valid UTF-8"},
		{"beyond ASCII", plainType + "; charset=ascii", "CheckIn\nRené", 400, "not valid US-ASCII"},
		{"gap in windows-1252", plainType + "; charset=windows-1252", "CheckIn\na\x81", 400, "not valid WINDOWS-1252"},
		{"half a Shift_JIS character", plainType + "; charset=Shift_JIS", "CheckIn\na\x8E", 400, "not valid SHIFT_JIS"},
		{"lone high surrogate", plainType, start + "\x3D\xD8a\x00", 400, "not valid UTF-16LE"},
		{"lone low surrogate beside U+FFFD", plainType, start + "\xFD\xFF\x00\xDE", 400, "not valid UTF-16LE"},
		{"odd length", plainType, start + "a", 400, "not valid UTF-16LE"},
		{"unknown charset", plainType + "; charset=runic", "Info", 415, `unknown charset "runic"`},
		{"charset with no decoder", plainType + "; charset=utf-7", "Info", 415, "unknown charset"},
		{"form", formType, "Method=CheckIn&UserID=Ren%E9", 400, "UserID is not valid UTF-8"},
		{"form Data", formType, "Method=Bind&UserID=a&ResourceID=b&Data=%E9" + secret, 400, "Data is not valid UTF-8"},
		{"part", multipartType, parts(part("Method", "CheckIn"), part("UserID", "Ren\xE9")), 400, "UserID is not valid UTF-8"},
		{"part's charset", multipartType, parts(part("Method", "Info", "Content-Type: text/plain; charset=runic")), 415, "unknown charset"},
		{"XML", soap11Type, soapCheckIn("Ren\xE9"), 500, "not valid UTF-8"},
		{"XML's charset", soap11Type, declaring("runic", soapCheckIn("ann")), 500, "unknown charset"},
		{"false declaration", soap11Type, declaring("utf-16", soapCheckIn("ann")), 500, "declares UTF-16 but is not"},
	})
}
