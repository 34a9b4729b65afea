package traffic

import "net/http"

// headerSnapshot remembers the response headers that earlier handlers set.
type headerSnapshot []headerField

type headerField struct {
	name   string
	values []string
}

// usualHeaders is how many fit in a snapshot on the stack.
const usualHeaders = 12

func (s headerSnapshot) with(header http.Header) headerSnapshot {
	for name, values := range header {
		s = append(s, headerField{name, values})
	}
	return s
}

func (s headerSnapshot) restore(header http.Header) {
	clear(header)
	for _, field := range s {
		header[field.name] = field.values
	}
}
