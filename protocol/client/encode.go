package client

import (
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// usualCallBytes is room for a Bind or a Release with ordinary names.
const usualCallBytes = 160

// encode returns a call as JSON, with the session's user and token. It writes the members
// itself, because reflection over so many fields took a sixth of a busy client's time.
func (s *Session) encode(c *call) ([]byte, error) {
	o := object{text: append(append(append(make([]byte, 0, usualCallBytes), `{"Method":"`...), c.Method...), '"')}
	if !c.anonymous {
		o.text = append(o.text, s.identity...)
	}
	o.addText("ToUserID", c.ToUserID)
	o.addText("ResourceID", c.ResourceID)
	o.addText("Data", c.Data)
	o.addText("JobID", c.JobID)
	o.addText("Savepoint", c.Savepoint)
	o.addText("Text", c.Text)
	o.addText("State", c.State)
	o.addSeconds("Threshold", c.Threshold)
	o.addSeconds("Wait", c.Wait)
	o.addNumber("Fence", int64(c.Fence))
	o.addNumber("RequestID", int64(c.RequestID))
	o.addNumber("From", int64(c.From))
	o.addNumber("Count", int64(c.Count))
	if c.Capacity != nil {
		o.text = strconv.AppendInt(o.named("Capacity"), int64(*c.Capacity), 10)
	}
	if c.Job != nil {
		o.addMembers(json.Marshal(c.Job))
	}
	if c.Ending != nil {
		o.addMembers(json.Marshal(c.Ending))
	}
	if o.err != nil {
		return nil, fmt.Errorf("%w: the text given to %s must be UTF-8, and Outputs must be JSON: %w", ErrConfig, c.Method, o.err)
	}
	return append(o.text, '}'), nil
}

// encodeIdentity takes text that is known to be UTF-8.
func encodeIdentity(user, token string) []byte {
	var o object
	o.addText("UserID", user)
	o.addText("Token", token)
	return o.text
}

// object is a JSON object that is being written, and already has a member. Its methods leave out empty values.
type object struct {
	text []byte
	err  error
}

func (o *object) named(name string) []byte {
	return append(append(append(o.text, `,"`...), name...), `":`...)
}

// addText refuses bytes that are not UTF-8. To replace them could make two names one.
func (o *object) addText(name, value string) {
	if value != "" && o.err == nil {
		o.text, o.err = jsontext.AppendQuote(o.named(name), value)
	}
}

func (o *object) addNumber(name string, value int64) {
	if value != 0 {
		o.text = strconv.AppendInt(o.named(name), value, 10)
	}
}

func (o *object) addSeconds(name string, value float64) {
	if value != 0 {
		o.text = strconv.AppendFloat(o.named(name), value, 'f', -1, 64)
	}
}

// addMembers takes those of another object, which has at least one.
func (o *object) addMembers(other []byte, err error) {
	if err != nil {
		o.err = err
		return
	}
	o.text = append(append(o.text, ','), other[1:len(other)-1]...)
}
