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
	for name, want := range map[string]bool{"Data": true, "Validity": true, "Token": false, "Wait": false, "Fence": false} {
		if strings.Contains(document, `name="`+name+`"`) != want {
			t.Errorf("%s is described: want %t", name, want)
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
		"Bind":         "UserID xsd:string, ResourceID xsd:string, Capacity? xsd:int, Data? xsd:string, Wait? xsd:double, Token? xsd:string",
		"Release":      "UserID xsd:string, ResourceID xsd:string, Fence? xsd:long, Token? xsd:string",
		"CheckIn":      "UserID xsd:string, Token? xsd:string",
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
	}
	names := []string{"Begin", "Bind", "Release", "CheckIn", "End", "Info", "Subscribe", "Unsubscribe", "Subscriptions", "Publish"}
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
