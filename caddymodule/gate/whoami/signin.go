package whoami

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

// maxSignInBody is more than a login form takes.
const maxSignInBody = 16 << 10

var (
	signInWords = []string{"login", "logon", "logout", "logoff", "signin", "signon", "signout", "callback", "impersonate", "sudo", "switchuser"}
	// Pages poll URLs with these words, so they count only in a request that changes something.
	signInWriteWords = []string{"auth", "authenticate", "session", "sessions", "sso", "saml", "switch"}
	// signInField finds a credential's name, or an action such as do=login, in a form or in JSON.
	signInField = regexp.MustCompile(`(?i)(pass(word|wd|code)?|pwd|otp|samlresponse|id_token)(%5d|\])?("|=)|=(log|sign)[-_]?(in|out)\b`)
)

// WatchSignIn returns a handler that calls next. If the request looks like a sign-in or a sign-out,
// that handler forgets its user as the reply begins, and calls changed with the cookie that tells other nodes.
// A sign-in can have any words, so other writes and redirected pages put the name in doubt.
// A wrong guess costs only one more question.
func (c *Client) WatchSignIn(r *http.Request, next caddyhttp.Handler, changed func(r *http.Request, reply http.Header, cookie string)) caddyhttp.Handler {
	writes, accept := maybeSignsIn(r), r.Header["Accept"]
	byURL, isPage := hasSignInWord(r.RequestURI, writes), len(accept) > 0 && strings.HasPrefix(accept[0], "text/html")
	if !byURL && !writes && !isPage {
		return next
	}
	return caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		credentials, path := credentialsKey(r), r.URL.Path
		question, body := questionKey(r, credentials), &signInBody{ReadCloser: r.Body}
		if !byURL && writes && r.ContentLength != 0 && r.ContentLength <= maxSignInBody {
			r.Body = body
		}
		observer := reply.Observe(w, func(status int) {
			switch {
			case byURL || body.signsIn():
				c.forget(credentials, question)
				changed(r, w.Header(), SignInCookie)
			case status >= http.StatusBadRequest:
			case writes && isPage:
				// A person has sent a form, which is too rare to need a ration.
				c.doubt(credentials, func(*doubt) bool { return true })
				changed(r, w.Header(), DoubtCookie)
			case writes || status == http.StatusFound || status == http.StatusSeeOther || status == http.StatusTemporaryRedirect:
				c.doubt(credentials, func(d *doubt) bool { return d.afford(path) })
			}
		})
		defer observer.Begin(http.StatusOK)
		return next.ServeHTTP(observer, r)
	})
}

// IsSignInPage reports whether a URL that an app redirects to looks like that of its sign-in.
func IsSignInPage(location string) bool { return hasSignInWord(location, true) }

// hasSignInWord reads sign_in and Sign-In as signin, and wp-login as login. It runs for every request, and so uses no regexp.
func hasSignInWord(uri string, writes bool) bool {
	var letters [24]byte
	word, lastPart := letters[:0], 0
	for i := 0; i <= len(uri); i++ {
		character := byte('/')
		if i < len(uri) {
			character = uri[i]
		}
		switch lower := character | 0x20; {
		case 'a' <= lower && lower <= 'z':
			if len(word) < len(letters) {
				word = append(word, lower)
			}
		case character == '-' || character == '_':
			lastPart = len(word)
		default:
			if isSignInWord(word, writes) || lastPart > 0 && isSignInWord(word[lastPart:], writes) {
				return true
			}
			word, lastPart = word[:0], 0
		}
	}
	return false
}

func isSignInWord(word []byte, writes bool) bool {
	return len(word) > 2 && (slices.Contains(signInWords, string(word)) || writes && slices.Contains(signInWriteWords, string(word)))
}

// signInBody keeps the start of a body as the app reads it. A proxy reads on a goroutine of its own.
type signInBody struct {
	io.ReadCloser
	start atomic.Pointer[[]byte]
}

func (b *signInBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	var start []byte
	if kept := b.start.Load(); kept != nil {
		start = *kept
	}
	if n > 0 && len(start) < maxSignInBody {
		b.start.Store(new(append(start, p[:n]...)))
	}
	return n, err
}

func (b *signInBody) signsIn() bool {
	start := b.start.Load()
	return start != nil && signInField.Match(*start)
}
