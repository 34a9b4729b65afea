package host

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
)

const maxCallbackBytes = 2048

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Callback judges a caller's URL against the application's callbacks, and
// returns the form that was judged, which is the one to post to. No error
// quotes the URL, which may hold a secret.
func (a *Application) Callback(text string) (clean string, err error) {
	if len(a.Callbacks) == 0 {
		return "", fmt.Errorf("application %s takes no callbacks: list their URLs with its `callbacks` option", a.ID)
	}
	u, err := cleanURL(text)
	if err != nil {
		return "", fmt.Errorf("the callback URL %w", err)
	}
	covers := func(prefix *url.URL) bool {
		return prefix.Scheme == u.Scheme && prefix.Host == u.Host &&
			strings.HasPrefix(u.Path+"/", strings.TrimSuffix(prefix.Path, "/")+"/")
	}
	if !slices.ContainsFunc(a.Callbacks, covers) {
		return "", fmt.Errorf("the callback URL is not under any prefix in the `callbacks` option of application %s", a.ID)
	}
	return u.String(), nil
}

// CallbackPrefix reads an entry of Application.Callbacks. Its error follows a subject.
func CallbackPrefix(text string) (*url.URL, error) {
	u, err := cleanURL(text)
	if err == nil && strings.ContainsAny(text, "?#*") {
		return nil, errors.New("has a query, a fragment or a wildcard: end it with the path that callbacks must be under")
	}
	return u, err
}

// ParseHTTP reads an absolute HTTP URL. Its error follows a subject, and does not quote the URL.
func ParseHTTP(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" {
		return nil, errors.New("is not an http or https URL such as https://example.com/hooks")
	}
	return u, nil
}

// cleanURL refuses what servers read in different ways, and spells the rest one way.
func cleanURL(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if len(text) > maxCallbackBytes {
		return nil, fmt.Errorf("is longer than %d bytes", maxCallbackBytes)
	}
	u, err := ParseHTTP(text)
	if err != nil {
		return nil, err
	}
	switch {
	case u.User != nil:
		return nil, errors.New("has a user name or password: leave it out, and verify the signature instead")
	case strings.ContainsAny(text, ` \`) || strings.ContainsFunc(u.Path, unicode.IsControl):
		return nil, errors.New("has a space, a backslash or a control character")
	case strings.ContainsAny(u.Path, `\%`) || strings.Contains(strings.ToLower(u.RawPath), "%2f"):
		return nil, errors.New("has an encoded slash, backslash or percent sign in its path")
	}
	cleaned := path.Clean("/" + u.Path)
	for segment := range strings.SplitSeq(cleaned, "/") {
		// Some servers drop a segment's parameters or spaces, and then see dots.
		if name, _, _ := strings.Cut(segment, ";"); strings.TrimSpace(name) == ".." {
			return nil, errors.New("has a disguised .. in its path")
		}
	}
	if cleaned != "/" && strings.HasSuffix(u.Path, "/") {
		cleaned += "/"
	}
	address := strings.TrimSuffix(strings.TrimSuffix(u.Host, ":"), ":"+defaultPorts[u.Scheme])
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(address), Path: cleaned, RawQuery: u.RawQuery}, nil
}
