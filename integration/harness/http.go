package harness

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
)

// UserHeader is where Visit puts the user's name. A gate reads it with
// "user {header.X-User}".
const UserHeader = "X-User"

// Header has one value for each name. Host may be among them.
type Header map[string]string

// Request is an HTTP request to a server. The method defaults to GET.
type Request struct {
	Method, Path string
	Header       Header
	Body         string
}

// With returns a copy of the request that has this header too.
func (r Request) With(name, value string) Request {
	header := Header{}
	maps.Copy(header, r.Header)
	header[name] = value
	r.Header = header
	return r
}

// Reply is a whole HTTP response.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

func (r Reply) String() string { return fmt.Sprintf("%d %q", r.Status, r.Body) }

func newClient(t T) *http.Client {
	client := &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: 64},
		Timeout:       Patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

// HTTP returns the request as it would be sent to the base URL.
func (r Request) HTTP(base string) (*http.Request, error) {
	request, err := http.NewRequest(r.Method, base+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	for name, value := range r.Header {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(r.Header["Host"], request.Host)
	return request, nil
}

// ReadReply reads a response to its end.
func ReadReply(response *http.Response) (Reply, error) {
	body, err := io.ReadAll(response.Body)
	return Reply{Status: response.StatusCode, Header: response.Header, Body: string(body)}, err
}

// TrySend sends a request. Like every Try method that sends one, it may be
// called from any goroutine.
func (s *Server) TrySend(r Request) (Reply, error) {
	request, err := r.HTTP(s.URL)
	if err != nil {
		return Reply{}, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	return ReadReply(response)
}

// Send sends a request, and stops the test unless some reply comes.
func (s *Server) Send(r Request) Reply {
	s.t.Helper()
	reply, err := s.TrySend(r)
	Check(s.t, err)
	return reply
}

// Expect sends a request, and stops the test unless the reply has this status.
func (s *Server) Expect(status int, r Request) Reply {
	s.t.Helper()
	reply := s.Send(r)
	if reply.Status != status {
		s.t.Fatalf("%s %v: got %v, want %d", r.Path, r.Header, reply, status)
	}
	return reply
}

// Visit is a user's request for a gated page.
func Visit(user, path string) Request {
	return Request{Path: path, Header: Header{UserHeader: user}}
}
