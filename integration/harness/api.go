package harness

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

// Call is one call of the ARCS API. An empty argument is absent.
type Call struct {
	Method, UserID, ResourceID, Threshold, Capacity, Data string
	// Count is an extra, which Basic sends as a header. So is a CheckIn's ResourceID.
	Count string
}

// Begin makes a call of that method.
func Begin(user, threshold string) Call {
	return Call{Method: "Begin", UserID: user, Threshold: threshold}
}

// Bind makes a call of that method.
func Bind(user, resource, capacity string) Call {
	return Call{Method: "Bind", UserID: user, ResourceID: resource, Capacity: capacity}
}

// Release makes a call of that method.
func Release(user, resource string) Call {
	return Call{Method: "Release", UserID: user, ResourceID: resource}
}

// CheckIn makes a call of that method.
func CheckIn(user string) Call { return Call{Method: "CheckIn", UserID: user} }

// End makes a call of that method.
func End(user string) Call { return Call{Method: "End", UserID: user} }

// WithData returns the call with its Data set.
func (c Call) WithData(data string) Call {
	c.Data = data
	return c
}

// WithCount returns the call with its Count set.
func (c Call) WithCount(count string) Call {
	c.Count = count
	return c
}

// Timestamp is a time as Info writes it.
type Timestamp struct{ time.Time }

// UnmarshalText accepts only the API's own format.
func (t *Timestamp) UnmarshalText(text []byte) (err error) {
	t.Time, err = time.Parse("2006-01-02T15:04:05.000", string(text))
	return err
}

// User is a row of Info's first table.
type User struct {
	UserID                              string
	InitialTimestamp, ActivityTimestamp Timestamp
	Threshold                           string
}

// Binding is a row of Info's second table.
type Binding struct {
	UserID, ResourceID                string
	InitialTimestamp, UpdateTimestamp Timestamp
	Capacity, Data                    string
}

// Info is the result of that method, less the current time.
type Info struct {
	Users    []User    `xml:"Users>User"`
	Bindings []Binding `xml:"Resources>Resource"`
}

// Rows gives the rows without their times, in order: "user|threshold" for each
// user, then "user|resource|capacity|data" for each binding.
func (i Info) Rows() []string {
	var rows []string
	for _, u := range i.Users {
		rows = append(rows, u.UserID+"|"+u.Threshold)
	}
	for _, b := range i.Bindings {
		rows = append(rows, b.UserID+"|"+b.ResourceID+"|"+b.Capacity+"|"+b.Data)
	}
	return rows
}

// Holders names the users who hold a resource, oldest first.
func (i Info) Holders(resource string) []string {
	var users []string
	for _, b := range i.Bindings {
		if b.ResourceID == resource {
			users = append(users, b.UserID)
		}
	}
	return users
}

// API is a client of one application.
type API struct {
	Path     string
	Protocol Protocol
	// Header is sent with every call.
	Header Header

	server *Server
}

// API returns a Basic client of the application at this path.
func (s *Server) API(path string) API { return API{Path: path, Protocol: Basic, server: s} }

// Request returns the HTTP form of a call.
func (a API) Request(call Call) Request {
	header := Header{"Content-Type": a.Protocol.ContentType}
	maps.Copy(header, a.Header)
	if a.Protocol.Name == Basic.Name && call.Count != "" {
		header["Arcs-Count"] = call.Count
	}
	if a.Protocol.Name == Basic.Name && call.Method == "CheckIn" && call.ResourceID != "" {
		header["Arcs-ResourceID"], call.ResourceID = call.ResourceID, ""
	}
	return Request{Method: http.MethodPost, Path: a.Path, Header: header, Body: a.Protocol.encode(call)}
}

// Try makes a call and returns its result code.
func (a API) Try(call Call) (int, error) {
	code, _, err := a.TrySeats(call)
	return code, err
}

// TrySeats makes a call, and returns its result code and its result Seats.
func (a API) TrySeats(call Call) (code int, seats string, err error) {
	reply, err := a.server.TrySend(a.Request(call))
	if err != nil {
		return 0, "", err
	}
	code, err = reply.Code(call.Method)
	return code, reply.Header.Get("Arcs-Seats"), err
}

// Call is Try, but stops the test at an error.
func (a API) Call(call Call) int {
	a.server.t.Helper()
	code, err := a.Try(call)
	Check(a.server.t, err)
	return code
}

// Expect makes the calls in order, and stops the test unless each gives want.
func (a API) Expect(want int, calls ...Call) {
	a.server.t.Helper()
	for _, call := range calls {
		if got := a.Call(call); got != want {
			a.server.t.Fatalf("%+v: got %d, want %d", call, got, want)
		}
	}
}

// TryInfo calls Info. Naming a user counts as that user's activity.
func (a API) TryInfo(user, resource string) (Info, error) {
	reply, err := a.server.TrySend(a.Request(Call{Method: "Info", UserID: user, ResourceID: resource}))
	if err != nil {
		return Info{}, fmt.Errorf("calling Info: %w", err)
	}
	return reply.Info()
}

// Info reads the whole application, which touches nobody.
func (a API) Info() Info {
	a.server.t.Helper()
	info, err := a.TryInfo("", "")
	Check(a.server.t, err)
	return info
}

// ExpectHolders stops the test unless these users hold the resource, in this order.
func ExpectHolders(t T, info Info, resource string, want ...string) {
	t.Helper()
	if got := info.Holders(resource); !slices.Equal(got, want) {
		t.Fatalf("holders of %s: got %q, want %q", resource, got, want)
	}
}
