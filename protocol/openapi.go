package protocol

import (
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
)

const schemaPrefix = "#/components/schemas/"

// The parts of OpenAPI 3.0 that the description uses.
type (
	openAPI struct {
		Version    string                `json:"openapi"`
		Info       apiInfo               `json:"info"`
		Servers    []apiServer           `json:"servers"`
		Security   []map[string][]string `json:"security"`
		Paths      map[string]apiPath    `json:"paths"`
		Components apiComponents         `json:"components"`
	}
	apiInfo struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	}
	apiServer struct {
		URL string `json:"url"`
	}
	apiPath struct {
		Post apiOperation `json:"post"`
	}
	apiOperation struct {
		ID        string             `json:"operationId"`
		Summary   string             `json:"summary"`
		Request   apiBody            `json:"requestBody"`
		Responses map[string]apiBody `json:"responses"`
	}
	apiBody struct {
		Description string                `json:"description"`
		Required    bool                  `json:"required,omitzero"`
		Content     map[string]apiContent `json:"content"`
	}
	apiContent struct {
		Schema *schema `json:"schema"`
	}
	apiComponents struct {
		Schemas map[string]*schema   `json:"schemas"`
		Schemes map[string]apiScheme `json:"securitySchemes"`
	}
	apiScheme struct {
		Type   string `json:"type"`
		Scheme string `json:"scheme"`
	}
	schema struct {
		Ref           string             `json:"$ref,omitzero"`
		Description   string             `json:"description,omitzero"`
		Type          string             `json:"type,omitzero"`
		Format        string             `json:"format,omitzero"`
		Pattern       string             `json:"pattern,omitzero"`
		Enum          []string           `json:"enum,omitzero"`
		Nullable      bool               `json:"nullable,omitzero"`
		Required      []string           `json:"required,omitzero"`
		Properties    map[string]*schema `json:"properties,omitzero"`
		Others        *otherMembers      `json:"additionalProperties,omitzero"`
		Items         *schema            `json:"items,omitzero"`
		MaxItems      int                `json:"maxItems,omitzero"`
		OneOf         []*schema          `json:"oneOf,omitzero"`
		AnyOf         []*schema          `json:"anyOf,omitzero"`
		Discriminator discriminator      `json:"discriminator,omitzero"`
	}
	discriminator struct {
		Property string `json:"propertyName"`
	}
	// otherMembers describes those that an object does not name. Without a
	// schema, there may be none.
	otherMembers struct{ schema *schema }
)

// MarshalJSON implements json.Marshaler.
func (o otherMembers) MarshalJSON() ([]byte, error) {
	if o.schema == nil {
		return json.Marshal(false)
	}
	return json.Marshal(o.schema)
}

// ServeOpenAPI describes the JSON protocol of the application at address.
func ServeOpenAPI(w http.ResponseWriter, address string) {
	body := func(description, contentType string, s *schema) apiBody {
		return apiBody{Description: description, Content: map[string]apiContent{contentType: {s}}}
	}
	calls := body("A call, or an array of calls that run in order. A call with Wait cannot be in an array.", jsonType,
		&schema{OneOf: []*schema{ref("Call"), {Type: "array", Items: ref("Call"), MaxItems: maxArrayCalls}}})
	calls.Required = true
	results := &schema{Type: "array", Items: &schema{OneOf: []*schema{ref("Result"), ref("FailedCall")}}}

	out := startReply(w, http.StatusOK, jsonType)
	defer out.finish()
	out.note(json.MarshalWrite(out.buffer, openAPI{
		Version:  "3.0.3",
		Info:     apiInfo{Title: "ARCS", Version: "1"},
		Servers:  []apiServer{{address}},
		Security: []map[string][]string{{}, {"bearer": {}}, {"basic": {}}},
		Paths: map[string]apiPath{"/": {apiOperation{
			ID: "call", Summary: "Makes one call or several.", Request: calls,
			Responses: map[string]apiBody{
				"200":     body("The call's result, or an array with one for each call.", jsonType, &schema{OneOf: []*schema{ref("Result"), results}}),
				"default": body("The request failed.", problemType, ref("Problem")),
			},
		}}},
		Components: apiComponents{
			Schemas: schemas(),
			Schemes: map[string]apiScheme{"bearer": {"http", "bearer"}, "basic": {"http", "basic"}},
		},
	}, json.Deterministic(true)))
}

func schemas() map[string]*schema {
	// Several methods have the same result, so a result may match more than one.
	anyCall, anyResult := &schema{Discriminator: discriminator{methodField}}, &schema{}
	all := map[string]*schema{
		"Call": anyCall, "Result": anyResult, "Problem": objectOf(problemFields),
		"FailedCall": objectOf(nil).with(errorMember, ref("Problem")),
	}
	for _, m := range methods {
		all[m.Name] = callSchema(m)
		result := objectOf(slices.Concat(m.Results, m.extraResults))
		for _, t := range m.Tables {
			all[t.Row] = objectOf(slices.Concat(t.Columns, t.extraColumns))
			result.add(field{Name: t.Name, Type: arrayOf(ref(t.Row)), Optional: t.Optional})
		}
		all[m.Name+"Result"] = result
		anyCall.OneOf = append(anyCall.OneOf, ref(m.Name))
		anyResult.AnyOf = append(anyResult.AnyOf, ref(m.Name+"Result"))
	}
	return all
}

func callSchema(m *method) *schema {
	s := objectOf(nil).with(methodField, &schema{Type: typeString.json, Enum: []string{m.Name}})
	s.Description = m.summary
	for _, a := range m.Arguments {
		s.add(a.field).Nullable = a.Optional
	}
	return s
}

func objectOf(fields []field) *schema {
	s := &schema{Type: typeObject.json, Properties: map[string]*schema{}, Others: &otherMembers{}}
	for _, f := range fields {
		s.add(f)
	}
	return s
}

// add gives an object a field, and returns that field's schema.
func (s *schema) add(f field) *schema {
	value := &schema{Type: f.Type.json, Format: f.Type.format, Pattern: f.Type.pattern, Items: f.Type.items}
	if f.Type == typeObject {
		value.Others = &otherMembers{&schema{OneOf: []*schema{{Type: typeString.json}, {Type: typeDouble.json}, {Type: typeBoolean.json}}}}
	}
	s.Properties[f.Name] = value
	if !f.Optional {
		s.Required = append(s.Required, f.Name)
	}
	return value
}

// with gives an object a required member.
func (s *schema) with(name string, value *schema) *schema {
	s.Properties[name], s.Required = value, append(s.Required, name)
	return s
}

func ref(name string) *schema { return &schema{Ref: schemaPrefix + name} }
