package traffic

import "net/http"

// headerSnapshot remembers the response headers that earlier handlers set.
type headerSnapshot struct {
	fields []headerField
	// room spares an allocation when there are few, as there usually are.
	room [4]headerField
}

type headerField struct {
	name   string
	values []string
}

func (s *headerSnapshot) take(header http.Header) {
	s.fields = s.room[:0]
	if len(header) > len(s.room) {
		s.fields = make([]headerField, 0, len(header))
	}
	for name, values := range header {
		s.fields = append(s.fields, headerField{name, values})
	}
}

func (s *headerSnapshot) restore(header http.Header) {
	clear(header)
	for _, field := range s.fields {
		header[field.name] = field.values
	}
}
