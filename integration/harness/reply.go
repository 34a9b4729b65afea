package harness

import (
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Envelope is a SOAP reply.
type Envelope struct {
	XMLName xml.Name
	Body    struct {
		Response struct {
			XMLName         xml.Name
			Success         string
			SystemTimestamp Timestamp
			Info
		} `xml:",any"`
	}
}

// IsSOAP reports whether the reply is XML.
func (r Reply) IsSOAP() bool { return strings.Contains(r.Header.Get("Content-Type"), "xml") }

// Envelope decodes a SOAP reply.
func (r Reply) Envelope() (envelope Envelope, err error) {
	err = xml.Unmarshal([]byte(r.Body), &envelope)
	return envelope, err
}

func (r Reply) soapResult(method string) (Envelope, error) {
	envelope, err := r.Envelope()
	if err == nil && envelope.Body.Response.XMLName.Local != method+"Response" {
		err = fmt.Errorf("got %v, want a %sResponse", r, method)
	}
	return envelope, err
}

// Code reads the result of a call of this method, in any protocol.
func (r Reply) Code(method string) (int, error) {
	if r.Status != http.StatusOK {
		return 0, fmt.Errorf("%s failed: %v", method, r)
	}
	if !r.IsSOAP() {
		return strconv.Atoi(r.Body)
	}
	envelope, err := r.soapResult(method)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(envelope.Body.Response.Success)
}

// Info reads the result of Info, in any protocol.
func (r Reply) Info() (Info, error) {
	if r.Status != http.StatusOK {
		return Info{}, fmt.Errorf("a call of Info failed: %v", r)
	}
	if !r.IsSOAP() {
		return parseTextInfo(r.Body)
	}
	envelope, err := r.soapResult("Info")
	if err == nil && envelope.Body.Response.SystemTimestamp.IsZero() {
		err = fmt.Errorf("no SystemTimestamp in %v", r)
	}
	return envelope.Body.Response.Info, err
}

func parseTextInfo(body string) (Info, error) {
	parts := strings.Split(body, "\r\n\r\n")
	if len(parts) != 3 {
		return Info{}, fmt.Errorf("want three parts in %q", body)
	}
	var faults error
	timestamp := func(text string) (t Timestamp) {
		faults = errors.Join(faults, t.UnmarshalText([]byte(text)))
		return t
	}
	table := func(text string, columns int) (rows [][]string) {
		if text == "" {
			return nil
		}
		for line := range strings.SplitSeq(text, "\r\n") {
			if row := strings.Split(line, "\t"); len(row) == columns {
				rows = append(rows, row)
			} else {
				faults = errors.Join(faults, fmt.Errorf("want %d columns in %q", columns, line))
			}
		}
		return rows
	}

	var info Info
	timestamp(parts[0])
	for _, row := range table(parts[1], 4) {
		info.Users = append(info.Users, User{row[0], timestamp(row[1]), timestamp(row[2]), row[3]})
	}
	for _, row := range table(parts[2], 6) {
		info.Bindings = append(info.Bindings, Binding{row[0], row[1], timestamp(row[2]), timestamp(row[3]), row[4], row[5]})
	}
	return info, faults
}
