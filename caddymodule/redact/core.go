package redact

import (
	"os"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap/zapcore"
)

// redacted is what Caddy shows for the headers that it hides itself.
const redacted = "REDACTED"

// secret has the header's name, and the name of the variable that FastCGI makes of it.
type secret struct{ header, variable string }

func secretNamed(header string) *secret {
	return &secret{header, "HTTP_" + strings.ToUpper(strings.ReplaceAll(header, "-", "_"))}
}

func (s *secret) hideIn(inner zapcore.Core) zapcore.Core { return &core{inner, s} }

// hide returns the fields with the secret hidden. The caller's slice is not changed.
func (s *secret) hide(fields []zapcore.Field) []zapcore.Field {
	mayHaveIt := func(field zapcore.Field) bool {
		if request, ok := field.Interface.(caddyhttp.LoggableHTTPRequest); ok {
			return request.Header[s.header] != nil
		}
		return field.Type == zapcore.ObjectMarshalerType
	}
	if !slices.ContainsFunc(fields, mayHaveIt) {
		return fields
	}
	fields = slices.Clone(fields)
	for i, field := range fields {
		if mayHaveIt(field) {
			fields[i].Interface = object{field.Interface.(zapcore.ObjectMarshaler), s}
		}
	}
	return fields
}

// core hides the secret in all that it gives to another core.
type core struct {
	zapcore.Core
	secret *secret
}

// With implements zapcore.Core.
func (c *core) With(fields []zapcore.Field) zapcore.Core {
	return c.secret.hideIn(c.Core.With(c.secret.hide(fields)))
}

// Check leaves it to the inner core to choose where an entry goes, since that is
// how Caddy filters and samples its logs.
func (c *core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if chosen := c.Core.Check(entry, nil); chosen != nil {
		return checked.AddCore(entry, &pendingEntry{*c, chosen})
	}
	return checked
}

// pendingEntry is the core of one entry that the inner core has chosen to log.
type pendingEntry struct {
	core
	chosen *zapcore.CheckedEntry
}

// Write implements zapcore.Core.
func (p *pendingEntry) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	p.chosen.Entry, p.chosen.ErrorOutput = entry, os.Stderr
	p.chosen.Write(p.secret.hide(fields)...)
	return nil
}

// object is a logged object with the secret hidden, at any depth.
type object struct {
	inner  zapcore.ObjectMarshaler
	secret *secret
}

// MarshalLogObject implements zapcore.ObjectMarshaler.
func (o object) MarshalLogObject(to zapcore.ObjectEncoder) error {
	return o.inner.MarshalLogObject(encoder{to, o.secret})
}

type encoder struct {
	zapcore.ObjectEncoder
	secret *secret
}

// AddObject implements zapcore.ObjectEncoder.
func (e encoder) AddObject(key string, value zapcore.ObjectMarshaler) error {
	return e.ObjectEncoder.AddObject(key, object{value, e.secret})
}

// AddArray is how Caddy logs a header.
func (e encoder) AddArray(key string, value zapcore.ArrayMarshaler) error {
	if key == e.secret.header {
		value = caddyhttp.LoggableStringArray{redacted}
	}
	return e.ObjectEncoder.AddArray(key, value)
}

// AddString is how Caddy logs a FastCGI variable.
func (e encoder) AddString(key, value string) {
	if key == e.secret.variable {
		value = redacted
	}
	e.ObjectEncoder.AddString(key, value)
}
