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
// children: Axis cannot read a qualified schema.
func writeWSDL(w http.ResponseWriter, address string) {
	out := startReply(w, http.StatusOK, xmlText)
	defer out.finish()
	out.note(wsdlTemplate.Execute(out.buffer, struct {
		Methods []*method
		Address string
	}{methods, address}))
}
