package whoami

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Source is a URL of the app that says who is signed in, and one way to read
// the name from its reply.
type Source struct {
	// The http or https URL to ask.
	URL string `json:"url"`

	// A dotted field of a JSON reply, such as user.emails.0.
	JSON string `json:"json,omitempty"`

	// A regular expression whose first group finds the name in the body.
	Regexp string `json:"regexp,omitempty"`

	// A header of the reply.
	Header string `json:"header,omitempty"`
}

// Check reports a mistake in the source, and how to mend it.
func (s Source) Check() error {
	_, err := s.compile()
	return err
}

// endpoint is a Source that is ready to ask.
type endpoint struct {
	url *url.URL
	// label is the URL without its query, which may hold a secret.
	label string
	read  reader
}

// A placeholder has a dot, which tells it from the braces of a GraphQL query.
var placeholder = regexp.MustCompile(`\{\w+\.[^{}]*\}`)

func (s Source) compile() (endpoint, error) {
	if found := placeholder.FindString(s.URL); found != "" {
		return endpoint{}, fmt.Errorf("the whoami URL has the placeholder %s: write a fixed URL", found)
	}
	target, err := url.Parse(s.URL)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" {
		return endpoint{}, errors.New("whoami needs the app's own http or https URL: write one such as http://localhost:3000/api/me")
	}
	if target.User != nil {
		return endpoint{}, errors.New("the whoami URL has a user name: remove it, since whoami sends each visitor's own credentials")
	}
	read, err := s.reader()
	label := url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path}
	return endpoint{url: target, label: label.String(), read: read}, err
}

func (s Source) reader() (reader, error) {
	ways := slices.DeleteFunc([]string{s.JSON, s.Regexp, s.Header}, func(way string) bool { return way == "" })
	switch {
	case len(ways) != 1:
		return nil, errors.New("whoami needs exactly one way to read the name: write json <field>, regexp <re> or header <name>")
	case s.JSON != "":
		path := strings.Split(s.JSON, ".")
		if slices.Contains(path, "") {
			return nil, fmt.Errorf("the whoami field %q has an empty part: write names with dots between them, such as user.login", s.JSON)
		}
		return fieldReader(path), nil
	case s.Header != "":
		if !httpguts.ValidHeaderFieldName(s.Header) {
			return nil, fmt.Errorf("the whoami header %q is not a header's name: write one such as X-User", s.Header)
		}
		return headerReader(s.Header), nil
	}
	pattern, err := regexp.Compile(s.Regexp)
	if err != nil {
		return nil, fmt.Errorf("the whoami regexp does not compile: %w: write it in RE2 syntax, between backticks", err)
	}
	if pattern.NumSubexp() == 0 {
		return nil, fmt.Errorf("the whoami regexp %#q has no group: put parentheses around the part that is the name", s.Regexp)
	}
	return patternReader(pattern), nil
}
