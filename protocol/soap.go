package protocol

import (
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// maxSharedValues bounds the elements with an id. Each argument needs one at most.
const maxSharedValues = 64

// soapValue is an argument, or an element that one refers to.
type soapValue struct {
	text string
	// reference is the id of the element that holds the value instead.
	reference             string
	refers, isNil, base64 bool
}

type soapArgument struct {
	position int
	value    soapValue
}

// soapDecoder collects a call's arguments, since one may refer to a later element.
type soapDecoder struct {
	*xmlReader
	call      *call
	writer    soapWriter
	arguments []soapArgument
	shared    map[string]soapValue
	// extras counts the arguments that have no position.
	extras int
}

func decodeSOAP(r request, c *call) error {
	reader, err := newXMLReader(r)
	if err != nil {
		return err
	}
	d := soapDecoder{xmlReader: reader, call: c}
	if err := d.readDocument(); err != nil {
		return err
	}
	for _, a := range d.arguments {
		text, err := d.resolve(c.method.Arguments[a.position].Name, a.value)
		if err != nil {
			return err
		}
		if err := c.set(a.position, text); err != nil {
			return err
		}
	}
	return nil
}

func (d *soapDecoder) readDocument() error {
	err := d.eachChild("the document", d.readEnvelope)
	if err == nil && d.call.method == nil {
		return errors.New("the call names no method: put its element in the Body of a SOAP Envelope")
	}
	return err
}

func (d *soapDecoder) readEnvelope(envelope xml.StartElement) error {
	if d.writer.version != nil {
		return errors.New("the document goes on after the Envelope")
	}
	if envelope.Name.Local != "Envelope" {
		return fmt.Errorf("the document is %s, not a SOAP Envelope", quote(envelope.Name.Local))
	}
	switch envelope.Name.Space {
	case "", soap11.namespace:
		d.writer.version = soap11
	case soap12.namespace:
		d.writer.version = soap12
	default:
		return fmt.Errorf("unknown Envelope namespace %s: use %s or %s", quote(envelope.Name.Space), soap11.namespace, soap12.namespace)
	}
	d.call.writer = d.writer
	return d.eachChild("the Envelope", func(part xml.StartElement) error {
		if part.Name.Local != "Body" {
			return d.skip()
		}
		return d.eachChild("the Body", d.readBodyEntry)
	})
}

func (d *soapDecoder) readBodyEntry(entry xml.StartElement) error {
	if d.call.method == nil {
		// The reply repeats it, so it is kept for as long as the call waits.
		if err := checkSize(entry.Name.Space, rules.MaxIdentifierBytes); err != nil {
			return fmt.Errorf("the call's namespace %w", err)
		}
		d.writer.namespace = entry.Name.Space
		d.call.writer = d.writer
		if err := d.call.choose(entry.Name.Local); err != nil {
			return err
		}
		return d.eachChild(d.call.method.Name, d.readArgument)
	}
	if _, id := describeValue(entry); id == "" {
		return fmt.Errorf("the Body holds %s after the call: send one call at a time", quote(entry.Name.Local))
	}
	_, err := d.readValue(entry)
	return err
}

func (d *soapDecoder) readArgument(element xml.StartElement) error {
	position, err := d.position(element.Name.Local)
	if err != nil {
		return err
	}
	// One more than fit is kept, so that a repeat is reported by its name.
	if len(d.arguments) > len(d.call.method.Arguments) {
		return d.call.method.surplus()
	}
	if d.call.method.Arguments[position].extra {
		d.extras++
	}
	value, err := d.readValue(element)
	d.arguments = append(d.arguments, soapArgument{position, value})
	return err
}

// position places an element, which is named for its argument or by a client
// that knows only their order.
func (d *soapDecoder) position(name string) (int, error) {
	prefix := strings.TrimRight(name, "0123456789")
	if number, err := strconv.Atoi(name[len(prefix):]); len(prefix) < len(name) && err == nil {
		switch prefix {
		case "param", "arg":
			return d.numbered(number)
		case "c-gensym": // SOAP::Lite's number is a running count.
			return d.numbered(len(d.arguments) - d.extras)
		}
	}
	return d.call.position(name)
}

func (d *soapDecoder) numbered(position int) (int, error) {
	if position >= len(d.call.method.positional()) {
		return 0, d.call.method.surplus()
	}
	return position, nil
}

func (d *soapDecoder) readValue(element xml.StartElement) (value soapValue, err error) {
	value, id := describeValue(element)
	if value.text, err = d.text(element.Name.Local); err != nil || id == "" {
		return value, err
	}
	if _, taken := d.shared[id]; taken {
		return value, repeated("the id " + quote(id))
	}
	if len(d.shared) == maxSharedValues {
		return value, fmt.Errorf("over %d elements have an id", maxSharedValues)
	}
	if d.shared == nil {
		d.shared = map[string]soapValue{}
	}
	d.shared[id] = value
	return value, nil
}

// describeValue reads the attributes that bear on an element's value.
func describeValue(element xml.StartElement) (value soapValue, id string) {
	for _, attribute := range element.Attr {
		space, text := attribute.Name.Space, strings.TrimSpace(attribute.Value)
		if space == "xmlns" {
			continue
		}
		// Old clients use the 1999 namespace, and "null"; some never declare the prefix.
		xsi := space == "xsi" || strings.HasSuffix(space, "/XMLSchema-instance")
		switch name := attribute.Name.Local; {
		case name == "id":
			id = text
		case name == "href" || name == "ref":
			value.reference, value.refers = strings.TrimPrefix(text, "#"), true
		case xsi && (name == "nil" || name == "null"):
			value.isNil = text == "true" || text == "1"
		case xsi && name == "type":
			typeName := text[strings.IndexByte(text, ':')+1:]
			value.base64 = typeName == "base64Binary" || typeName == "base64"
		}
	}
	return value, id
}

// resolve gives the text of the argument called name.
func (d *soapDecoder) resolve(name string, value soapValue) (string, error) {
	for hops := 0; value.refers; hops++ {
		target, found := d.shared[value.reference]
		switch {
		case strings.TrimSpace(value.text) != "":
			return "", fmt.Errorf("%s has both a reference and text", name)
		case !found:
			return "", fmt.Errorf("%s refers to %s, which is the id of no element in the Body", name, quote(value.reference))
		case hops == len(d.shared):
			return "", fmt.Errorf("the references from %s form a loop", name)
		}
		value = target
	}
	if value.isNil {
		return "", nil
	}
	if !value.base64 {
		return value.text, nil
	}
	raw, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(value.text), ""))
	if err != nil {
		return "", fmt.Errorf("%s is not valid base64", name)
	}
	if !utf8.Valid(raw) {
		return "", fmt.Errorf("%s is not valid UTF-8: encode text as UTF-8, not Latin-1 or another charset, before base64", name)
	}
	return string(raw), nil
}
