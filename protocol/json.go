package protocol

import (
	"fmt"
	"slices"
	"strings"
)

func decodeJSON(r request, c *call) error {
	source, err := decodeBody(r.body, r.charset)
	if err != nil {
		return err
	}
	j := newJSONReader(source)
	defer j.close()
	if j.decoder.PeekKind() == '[' {
		c.array, err = j.readArray(c)
	} else {
		err = j.readCall(c)
	}
	if err != nil {
		return err
	}
	return j.readEnd()
}

// readArray reads each call into a copy of blank.
func (j *jsonReader) readArray(blank *call) (*array, error) {
	calls, c := newArray(), new(call)
	return calls, j.eachElement(func() error {
		c.draft, c.callbacks = blank.draft, blank.callbacks
		err := j.readCall(c)
		if err == nil {
			err = c.complete()
		}
		if err == nil {
			err = calls.add(c)
		}
		if err != nil {
			return asFailure(err).at(len(calls.calls))
		}
		return nil
	})
}

func (j *jsonReader) readCall(c *call) error {
	j.members = j.members[:0]
	err := j.eachMember("a call", func(m member) error {
		if len(j.members) == maxCallFields {
			return fmt.Errorf("too many arguments: the call has over %d members", maxCallFields)
		}
		j.members = append(j.members, m)
		return nil
	})
	if err != nil {
		return err
	}
	if err := chooseJSONMethod(j.members, c); err != nil {
		return err
	}
	for _, m := range j.members {
		if m.name == methodField {
			continue
		}
		position, err := c.position(m.name)
		if err != nil {
			return err
		}
		value, err := m.as(c.method.Arguments[position].Type)
		if err != nil {
			return err
		}
		if err := c.set(position, value); err != nil {
			return err
		}
	}
	return nil
}

func chooseJSONMethod(members []member, c *call) error {
	isMethod := func(m member) bool { return m.name == methodField }
	i := slices.IndexFunc(members, isMethod)
	if i < 0 {
		for _, m := range members {
			if strings.EqualFold(m.name, methodField) {
				return unknownName("member", m.name, []string{methodField})
			}
		}
		return c.choose("")
	}
	if slices.ContainsFunc(members[i+1:], isMethod) {
		return repeated(methodField)
	}
	name, err := members[i].as(typeString)
	if err != nil {
		return err
	}
	return c.choose(name)
}

// as gives the text of an argument. A string may spell any type, but a number is
// not text: 1 and 1.0 would be two users.
func (m member) as(t *valueType) (string, error) {
	switch m.kind {
	case 'n':
		return "", nil
	case '"', t.kind:
		return m.value, nil
	}
	return "", fmt.Errorf("%s must be a JSON %s", m.name, t.json)
}

// startsAsJSON tells the JSON form of an argument, which is not empty, from its plain one.
func startsAsJSON(text string) bool { return strings.ContainsAny(text[:1], `{["`) }
