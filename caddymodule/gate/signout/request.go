// Package signout lets someone who has no seat sign out of an app, without
// letting them use the app that way. The gate knows a sign-out only by a matcher,
// and the app may read the same request as something else: a page to show, or an
// edit to save. So the request is cut down to what a sign-out needs, and so is
// the reply.
package signout

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"
)

// The bounds on the body of a sign-out, and of the app's JSON reply to one.
const (
	maxBodyBytes = 64 << 10
	maxBodyTime  = 10 * time.Second
)

const (
	formType = "application/x-www-form-urlencoded"
	jsonType = "application/json"
)

var (
	// plainName leaves out names such as text[token], which many apps read as a part of text.
	plainName = regexp.MustCompile(`^[\w.-]+$`)
	// tokenName is how apps name the session to end, or their proof against a forged request.
	tokenName = regexp.MustCompile(`(?i)[cx]srf|token|sectok|nonce|session|sesskey|form_?key|^(sid|client_id|refresh|_method)$`)
	// destinationName is how they name the page to go to afterwards.
	destinationName = regexp.MustCompile(`(?i)^(next|continue|goto|location)|redirect|return_?(to|ur[il])|^(return|url)$`)
	signOutWord     = regexp.MustCompile(`(?i)^(log|sign)[ _-]?(out|off)$`)
)

func belongsToSignOut(name, value string) bool {
	return plainName.MatchString(name) && (tokenName.MatchString(name) || destinationName.MatchString(name) ||
		signOutWord.MatchString(name) || signOutWord.MatchString(value))
}

// pathOverride is how a header asks some apps to take the request for one to another path.
var pathOverride = regexp.MustCompile(`(?i)^x[-_](original|rewrite)[-_]url$`)

// TrimRequest takes out of r what a sign-out does not need, and gives its query to
// trimQuery. byQuery says that only the query makes r a sign-out, so that its path
// has other uses in the app, which another method would reach.
func TrimRequest(w http.ResponseWriter, r *http.Request, byQuery bool, trimQuery func(string) string) {
	EditQuery(r, trimQuery)
	r.RequestURI = r.URL.RequestURI()
	// Reply must be able to read the app's JSON.
	r.Header.Del("Accept-Encoding")
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool {
		return pathOverride.MatchString(name) || byQuery && methodOverride.MatchString(name)
	})

	kept := body{whole: true}
	if r.ContentLength != 0 {
		kept = trimBody(w, r, func(name, value string) bool {
			return belongsToSignOut(name, value) && (!byQuery || !methodOverride.MatchString(name))
		})
	}
	// The app could take this for an edit with no text, or for a deletion.
	if byQuery && (!kept.whole || r.Method != http.MethodPost) && r.Method != http.MethodHead {
		r.Method, kept = http.MethodGet, body{}
	}
	if r.ContentLength != 0 {
		kept.replace(r)
	}
}

// body is what is left of a request's body.
type body struct {
	contentType string
	content     []byte
	// whole says that no field was left out.
	whole bool
}

// trimBody encodes the fields that it keeps afresh, so that the app cannot find
// others by parsing the body differently. It keeps nothing of a body that it cannot read.
func trimBody(w http.ResponseWriter, r *http.Request, wanted func(name, value string) bool) body {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(maxBodyTime)) // Each of Caddy's protocols can.
	content := http.MaxBytesReader(nil, r.Body, maxBodyBytes)
	// This request has no query, and is a POST because only then is a form parsed.
	parsed := http.Request{Method: http.MethodPost, Header: r.Header, Body: content}
	switch mediaTypeOf(r.Header) {
	case jsonType:
		return trimJSON(content, wanted)
	case formType:
		if parsed.ParseForm() == nil {
			return trimForm(parsed.PostForm, wanted)
		}
	case "multipart/form-data":
		if parsed.ParseMultipartForm(maxBodyBytes) == nil {
			form := trimForm(parsed.PostForm, wanted)
			form.whole = form.whole && len(parsed.MultipartForm.File) == 0
			return form
		}
	}
	return body{}
}

func trimForm(form url.Values, wanted func(name, value string) bool) body {
	kept, whole := url.Values{}, true
	for name, values := range form {
		for _, value := range values {
			if wanted(name, value) {
				kept.Add(name, value)
			} else {
				whole = false
			}
		}
	}
	return body{formType, []byte(kept.Encode()), whole}
}

// trimJSON keeps those members of an object that are strings, and are wanted.
func trimJSON(content io.Reader, wanted func(name, value string) bool) body {
	var members map[string]json.RawMessage
	if json.NewDecoder(content).Decode(&members) != nil {
		return body{}
	}
	given := len(members)
	maps.DeleteFunc(members, func(name string, member json.RawMessage) bool {
		var value string
		return json.Unmarshal(member, &value) != nil || !wanted(name, value)
	})
	encoded, _ := json.Marshal(members) // They have just been decoded.
	return body{jsonType, encoded, len(members) == given}
}

func (b body) replace(r *http.Request) {
	r.Body, r.ContentLength, r.TransferEncoding = http.NoBody, 0, nil
	for _, name := range []string{"Content-Type", "Content-Length", "Content-Encoding", "Expect"} {
		r.Header.Del(name)
	}
	if len(b.content) > 0 {
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(b.content)), int64(len(b.content))
		r.Header.Set("Content-Type", b.contentType)
		r.Header.Set("Content-Length", strconv.Itoa(len(b.content)))
	}
}

func mediaTypeOf(header http.Header) string {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type")) // One that cannot be read counts as none.
	return mediaType
}
