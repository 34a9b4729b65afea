package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

const (
	maxBodyBytes = 1 << 20
	// maxPooledBytes keeps one large body from being held for good.
	maxPooledBytes = 64 << 10
)

// codec is one protocol.
type codec struct {
	// decode chooses the call's method and sets its arguments.
	decode func(request, *call) error
	// writer answers, unless decode gives the call a more exact one.
	writer replyWriter
}

// replyWriter answers a call in one protocol.
type replyWriter interface {
	writeReply(http.ResponseWriter, *method, reply)
	writeFailure(http.ResponseWriter, *failure)
}

// request is an undecoded body, with the parameters of its content type.
type request struct {
	body     string
	charset  string
	boundary string
}

var codecs = map[string]codec{
	"text/plain":                        {decodeBasic, textWriter{}},
	"":                                  {decodeFormOrBasic, textWriter{}},
	"application/x-www-form-urlencoded": {decodeFormOrBasic, textWriter{}},
	"multipart/form-data":               {decodeMultipart, textWriter{}},
	"text/xml":                          {decodeSOAP, soapWriter{version: soap11}},
	"application/xml":                   {decodeSOAP, soapWriter{version: soap11}},
	"application/soap+xml":              {decodeSOAP, soapWriter{version: soap12}},
	jsonType:                            {decodeJSON, jsonWriter{}},
}

// codecOf picks the protocol of r. For an unknown one, decode is nil.
func codecOf(r *http.Request) codec {
	if known, ok := codecs[mediaType(r)]; ok {
		return known
	}
	return codec{writer: textWriter{}}
}

func mediaType(r *http.Request) string {
	name, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(name))
}

// read fills c from r, and checks it.
func (cd codec) read(w http.ResponseWriter, r *http.Request, c *call) error {
	if cd.decode == nil {
		return unsupported("unknown content type " + quote(mediaType(r)) +
			": use application/json, text/plain, application/x-www-form-urlencoded, multipart/form-data, text/xml or application/soap+xml")
	}
	if coding := r.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return unsupported("unsupported content encoding " + quote(coding) + ": send the body uncompressed")
	}
	parameters, err := typeParameters(r.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	if err := cd.decode(request{body: body, charset: parameters["charset"], boundary: parameters["boundary"]}, c); err != nil {
		return err
	}
	if err := refuseExtrasInURL(r.URL); err != nil {
		return err
	}
	if err := c.setHeaders(r.Header); err != nil || c.array != nil {
		return err
	}
	return c.complete()
}

// unquotedAction matches SOAP 1.2's action parameter where it lacks the quotes
// that a URI needs. It is not used, so it need not spoil the call.
var unquotedAction = regexp.MustCompile(`;\s*action=[^";]*(;|$)`)

func typeParameters(contentType string) (map[string]string, error) {
	if !strings.Contains(contentType, ";") {
		return nil, nil
	}
	if strings.Contains(contentType, "action=") {
		contentType = unquotedAction.ReplaceAllString(contentType, "$1")
	}
	_, parameters, err := mime.ParseMediaType(contentType)
	if err != nil {
		return nil, unsupported("malformed content type " + quote(contentType))
	}
	return parameters, nil
}

var bodyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func takeBuffer() *bytes.Buffer {
	buffer, _ := bodyBuffers.Get().(*bytes.Buffer)
	return buffer
}

func returnBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxPooledBytes {
		buffer.Reset()
		bodyBuffers.Put(buffer)
	}
}

func readBody(w http.ResponseWriter, r *http.Request) (string, error) {
	if r.ContentLength > maxBodyBytes {
		return "", bodyTooLarge(maxBodyBytes)
	}
	buffer := takeBuffer()
	defer returnBuffer(buffer)
	if _, err := buffer.ReadFrom(http.MaxBytesReader(w, r.Body, maxBodyBytes)); err != nil {
		if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return "", bodyTooLarge(tooLarge.Limit)
		}
		return "", errors.New("the body did not arrive whole")
	}
	return buffer.String(), nil
}

func bodyTooLarge(limit int64) error {
	return fmt.Errorf("the body is %w: the limit is %d bytes", arcs.ErrTooLarge, limit)
}
