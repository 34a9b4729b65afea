package protocol

import (
	_ "embed"
	"net/http"
	"text/template"
)

//go:embed wsdl.tmpl
var wsdlSource string

var wsdlTemplate = template.Must(template.New("wsdl").Parse(wsdlSource))

// writeWSDL describes the methods as wrapped document/literal with unqualified
// children: Axis cannot read a qualified schema. The extra arguments are given
// only on request, since Axis needs a value for each argument that it is shown.
func writeWSDL(w http.ResponseWriter, address string, withExtras bool) {
	described := make([]method, len(methods))
	for i, m := range methods {
		described[i] = *m
		if !withExtras {
			described[i].Arguments = m.positional()
		}
	}
	out := startReply(w, http.StatusOK, xmlText)
	defer out.finish()
	out.note(wsdlTemplate.Execute(out.buffer, struct {
		Methods []method
		Address string
	}{described, address}))
}
