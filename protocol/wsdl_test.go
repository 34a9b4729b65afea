package protocol_test

import (
	"cmp"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

type schemaNode struct {
	Name      string       `xml:"name,attr"`
	Type      string       `xml:"type,attr"`
	MinOccurs string       `xml:"minOccurs,attr"`
	MaxOccurs string       `xml:"maxOccurs,attr"`
	OfElement []schemaNode `xml:"complexType>sequence>element"`
	OfType    []schemaNode `xml:"sequence>element"`
}

type wsdl struct {
	Namespace string `xml:"targetNamespace,attr"`
	Schema    struct {
		Form     string       `xml:"elementFormDefault,attr"`
		Elements []schemaNode `xml:"element"`
		Types    []schemaNode `xml:"complexType"`
	} `xml:"types>schema"`
	Messages   []schemaNode `xml:"message"`
	Operations []schemaNode `xml:"portType>operation"`
	Bound      []schemaNode `xml:"binding>operation"`
	Address    struct {
		Location string `xml:"location,attr"`
	} `xml:"service>port>address"`
}

// outline lists a node's children, with ? for an optional one and * for a repeated one.
func (n schemaNode) outline() string {
	var children []string
	for _, child := range slices.Concat(n.OfElement, n.OfType) {
		occurs := map[string]string{"0": "?", "0unbounded": "*"}[child.MinOccurs+child.MaxOccurs]
		children = append(children, child.Name+occurs+" "+child.Type)
	}
	return strings.Join(children, ", ")
}

func TestPlainWSDLHasNoExtras(t *testing.T) {
	document := newService().answer(httptest.NewRequest(http.MethodGet, "/Shop?wsdl", nil)).Body.String()
	// Ask, Requests and Claim list Wait, and Claim gives a Fence.
	for name, want := range map[string]int{"Data": 2, "Validity": 1, "Token": 0, "Wait": 3, "Fence": 1} {
		if got := strings.Count(document, `name="`+name+`"`); got != want {
			t.Errorf("%s is described %d times, want %d", name, got, want)
		}
	}
}

func TestWSDL(t *testing.T) {
	w := newService().answer(httptest.NewRequest(http.MethodGet, "/Shop?wsdl=extras", nil))
	checkHeaders(t, w)
	document := parseXML[wsdl](t, w)
	if document.Namespace != "urn:arcs" || document.Schema.Form != "unqualified" || document.Address.Location != `https://example.com/Shop?a&b="<c>"` {
		t.Errorf("namespace %q, form %q, address %q", document.Namespace, document.Schema.Form, document.Address.Location)
	}

	want := map[string]string{
		"Begin":        "UserID xsd:string, Threshold? xsd:double, Token? xsd:string",
		"Bind":         "UserID xsd:string, ResourceID xsd:string, Capacity? xsd:int, Data? xsd:string, Wait? xsd:double, Token? xsd:string, Count? xsd:int",
		"Release":      "UserID xsd:string, ResourceID xsd:string, Fence? xsd:long, Token? xsd:string",
		"CheckIn":      "UserID xsd:string, Token? xsd:string, ResourceID? xsd:string, Fence? xsd:long",
		"End":          "UserID xsd:string, Token? xsd:string",
		"Info":         "UserID? xsd:string, ResourceID? xsd:string, Token? xsd:string",
		"InfoResponse": "SystemTimestamp xsd:dateTime, Users tns:UserList, Resources tns:ResourceList",
		"UserList":     "User* tns:UserRow",
		"ResourceList": "Resource* tns:ResourceRow",
		"UserRow":      "UserID xsd:string, InitialTimestamp xsd:dateTime, ActivityTimestamp xsd:dateTime, Threshold xsd:double",
		"ResourceRow":  "UserID xsd:string, ResourceID xsd:string, InitialTimestamp xsd:dateTime, UpdateTimestamp xsd:dateTime, Capacity xsd:int, Data xsd:string",

		"Subscribe":             "SubscriptionID xsd:string, Filter? xsd:string, Callback xsd:string, Validity? xsd:double",
		"Unsubscribe":           "SubscriptionID xsd:string",
		"Publish":               "Attributes xsd:string, PublicationID? xsd:string",
		"Subscriptions":         "",
		"SubscriptionsResponse": "SystemTimestamp xsd:dateTime, Subscriptions tns:SubscriptionList",
		"SubscriptionList":      "Subscription* tns:SubscriptionRow",
		"SubscriptionRow":       "SubscriptionID xsd:string, Filter xsd:string, Callback xsd:string, ExpiryTimestamp? xsd:dateTime, Backlog xsd:int, LastError xsd:string, Declared xsd:boolean",

		"Ask":              "UserID xsd:string, ToUserID xsd:string, Text xsd:string, Wait? xsd:double, Token? xsd:string",
		"AskResponse":      "Success xsd:int, Reply? xsd:string",
		"Requests":         "UserID xsd:string, Wait? xsd:double, Token? xsd:string",
		"RequestsResponse": "Success xsd:int, Requests? tns:RequestList",
		"RequestList":      "Request* tns:RequestRow",
		"RequestRow":       "RequestID xsd:long, FromUserID xsd:string, Text xsd:string",
		"Reply":            "UserID xsd:string, RequestID xsd:long, Text xsd:string, Token? xsd:string",

		"Save":         "UserID xsd:string, ResourceID xsd:string, State xsd:string, Savepoint? xsd:string, Fence? xsd:long, Token? xsd:string",
		"Load":         "UserID xsd:string, ResourceID xsd:string, Savepoint? xsd:string, Fence? xsd:long, Token? xsd:string",
		"LoadResponse": "Success xsd:int, LastSavepoint? xsd:string, State? xsd:string",
		"Finish": "UserID xsd:string, ResourceID xsd:string, Outcome xsd:string, Savepoint? xsd:string, Outputs? xsd:string, " +
			"Error? xsd:string, Code? xsd:int, Fence? xsd:long, Token? xsd:string",
		"FinishResponse": "Success xsd:int, Error? xsd:string",

		"Submit": "JobID xsd:string, ChunkCount xsd:int, Experiment? xsd:string, Chunks? xsd:string, Requires? xsd:string, Attempts? xsd:int, Callback? xsd:string",
		"Claim":  "UserID xsd:string, JobID xsd:string, Wait? xsd:double, Token? xsd:string",
		"ClaimResponse": "Success xsd:int, Remaining? xsd:int, ChunkCount? xsd:int, ResourceID? xsd:string, ChunkID? xsd:int, Fence? xsd:long, " +
			"Attempt? xsd:int, Experiment? xsd:string, Location? xsd:string, Size? xsd:long, StartTime? xsd:string, EndTime? xsd:string, " +
			"Source? xsd:string, LastSavepoint? xsd:string, State? xsd:string",
		"Progress": "JobID xsd:string, From? xsd:int",
		"ProgressResponse": "Success xsd:int, ChunkCount? xsd:int, Pending? xsd:int, Running? xsd:int, Closed? xsd:int, Failed? xsd:int, " +
			"Next? xsd:int, Chunks? tns:ChunkList",
		"ChunkList": "Chunk* tns:ChunkRow",
		"ChunkRow":  "ChunkID xsd:int, Status xsd:string, Attempts xsd:int, Outputs? xsd:string, Error? xsd:string, Code? xsd:int",
		"Discard":   "JobID xsd:string",
	}
	names := strings.Fields("Begin Bind Release CheckIn End Info Subscribe Unsubscribe Subscriptions Publish " +
		"Ask Requests Reply Save Load Finish Submit Claim Progress Discard")
	for _, name := range names {
		want[name+"Response"] = cmp.Or(want[name+"Response"], "Success xsd:int")
	}
	got := map[string]string{}
	for _, node := range slices.Concat(document.Schema.Elements, document.Schema.Types) {
		got[node.Name] = node.outline()
	}
	if !maps.Equal(got, want) {
		t.Errorf("the schema is\n%q, want\n%q", got, want)
	}

	named := func(node schemaNode, name string) bool { return node.Name == name }
	if !slices.EqualFunc(document.Operations, names, named) || !slices.EqualFunc(document.Bound, names, named) || len(document.Messages) != 2*len(names) {
		t.Errorf("operations %v, bound %v, messages %v", document.Operations, document.Bound, document.Messages)
	}
}
