package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/protocol/pace"
)

const (
	maxBodyBytes = 1 << 20
	// maxSkippedBytes is the largest body that is read only so that its sender gets the refusal.
	maxSkippedBytes = 64 << 20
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
	body, err := readBody(w, r, &c.share)
	if err != nil {
		return err
	}
	if len(body) > heaviestBody {
		decoding <- struct{}{}
		defer func() { <-decoding }()
	}
	if err := cd.decode(request{body: body, charset: parameters["charset"], boundary: parameters["boundary"]}, c); err != nil {
		return err
	}
	if err := c.refuseExtrasInURL(r.URL); err != nil {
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

func readBody(w http.ResponseWriter, r *http.Request, held *share) (string, error) {
	if r.ContentLength > maxBodyBytes {
		skipBody(w, r)
		return "", bodyTooLarge(maxBodyBytes)
	}
	buffer := takeBuffer()
	defer returnBuffer(buffer)
	body, size := http.MaxBytesReader(w, r.Body, maxBodyBytes), int(r.ContentLength)
	if size > 0 && size <= smallBodyBytes {
		// Most bodies have come with their headers, and need no timer.
		buffer.Grow(smallBodyBytes)
		first := buffer.AvailableBuffer()[:smallBodyBytes]
		n, err := body.Read(first) // Any other error comes again below.
		if buffer.Write(first[:n]); errors.Is(err, io.EOF) {
			return buffer.String(), nil
		}
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(pace.Patience)) // The body's end lifts it.
	if size < 0 {
		// A body that ends sooner is small, and any other error comes again below.
		if _, err := io.CopyN(buffer, body, smallBodyBytes+1); err == nil {
			size = maxBodyBytes
		}
	}
	if size > smallBodyBytes {
		if err := held.takeForBody(r.Context(), size); err != nil {
			_, _ = io.Copy(io.Discard, body) // Many clients read no reply until they have sent it all.
			return "", err
		}
		buffer.Grow(int(r.ContentLength) + bytes.MinRead)
	}
	if _, err := buffer.ReadFrom(body); err != nil {
		if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return "", bodyTooLarge(tooLarge.Limit)
		} else if errors.Is(err, os.ErrDeadlineExceeded) {
			return "", fmt.Errorf("the body did not arrive in time: the limit is %v, or Caddy's read timeout", pace.Patience)
		}
		return "", errors.New("the body did not arrive whole")
	}
	return buffer.String(), nil
}

// skipBody prepares the refusal of a body that is too large. Many clients read no reply until they
// have sent it all, and would see only a broken connection, so a body of moderate size is let in first.
func skipBody(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor != 1 {
		return
	}
	w.Header().Set("Connection", "close") // Or the server would wait for the rest before it answers.
	if r.ContentLength <= maxSkippedBytes && r.Header.Get("Expect") == "" {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(pace.Patience))
		_, _ = io.Copy(io.Discard, r.Body) // The answer is the same however that ends.
	}
}

func bodyTooLarge(limit int64) error {
	return fmt.Errorf("the body is %w: the limit is %d bytes", rules.ErrTooLarge, limit)
}
