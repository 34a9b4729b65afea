package protocol

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

const maxAttributesBytes = 16 << 10

var errNotAttributes = errors.New("it is neither a JSON object nor name=value pairs joined by &")

// flatObject builds the compact JSON of Attributes or Outputs.
type flatObject struct {
	text  []byte
	names map[string]bool
	// show gives a member's name as errors have it.
	show func(name string) string
}

func storeAttributes(c *call, value string) (err error) {
	c.feed().Data, err = readFlatObject(value, quote)
	return err
}

func readFlatObject(value string, show func(name string) string) (string, error) {
	object := flatObject{text: []byte("{"), names: map[string]bool{}, show: show}
	read := object.eachPair
	if startsAsJSON(value) {
		read = eachAttribute
	}
	if err := read(value, object.add); err != nil {
		return "", refusedFor(err)
	}
	return string(append(object.text, '}')), nil
}

func (o *flatObject) add(m member) error {
	switch {
	case m.name == "":
		return errors.New("a name is empty")
	case o.names[m.name]:
		return repeated(o.show(m.name))
	case len(o.names) > 0:
		o.text = append(o.text, ',')
	}
	o.names[m.name] = true
	o.text = append(appendQuoted(o.text, m.name), ':')
	switch m.kind {
	case '"':
		o.text = appendQuoted(o.text, m.value)
	case '0':
		if _, err := strconv.ParseFloat(m.value, 64); err != nil {
			return fmt.Errorf("the number in %s is out of range", o.show(m.name))
		}
		fallthrough
	case 't', 'f':
		o.text = append(o.text, m.value...)
	default:
		return fmt.Errorf("%s is not a string, a number or a boolean", o.show(m.name))
	}
	if len(o.text)+len("}") > maxAttributesBytes {
		return fmt.Errorf("it is %w: the limit is %d bytes of JSON", rules.ErrTooLarge, maxAttributesBytes)
	}
	return nil
}

func eachAttribute(text string, visit func(member) error) error {
	j := newJSONReader(text)
	defer j.close()
	if err := j.eachMember("it", visit); err != nil {
		return err
	}
	return j.readEnd()
}

// eachPair reads names and values that are written as in a query string.
func (o *flatObject) eachPair(text string, visit func(member) error) error {
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '&' || r == '\r' || r == '\n' }) {
		escapedName, escapedValue, found := strings.Cut(pair, "=")
		if !found {
			return errNotAttributes
		}
		name, nameErr := url.QueryUnescape(escapedName)
		value, valueErr := url.QueryUnescape(escapedValue)
		if nameErr != nil || valueErr != nil || !utf8.ValidString(name) || !utf8.ValidString(value) {
			return fmt.Errorf("%s has a bad percent escape: escape UTF-8, and write a percent sign as %%25", o.show(escapedName))
		}
		if err := visit(member{strings.TrimSpace(name), value, '"'}); err != nil {
			return err
		}
	}
	return nil
}
