package whoami

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// A reader finds the name in a successful reply. It gives "" and nil if the
// reply says that nobody is signed in. Its errors wrap ErrUnnamed, and never
// quote the reply.
type reader func(header http.Header, body []byte) (string, error)

func headerReader(name string) reader {
	return func(header http.Header, _ []byte) (string, error) {
		if user := header.Get(name); user != "" {
			return user, nil
		}
		return "", fmt.Errorf("%w: it has no %s header", ErrUnnamed, name)
	}
}

func patternReader(pattern *regexp.Regexp) reader {
	return func(_ http.Header, body []byte) (string, error) {
		if groups := pattern.FindSubmatch(body); groups != nil && len(groups[1]) > 0 {
			return string(groups[1]), nil
		}
		return "", fmt.Errorf("%w: the regexp finds no name in it", ErrUnnamed)
	}
}

func fieldReader(path []string) reader {
	return func(_ http.Header, body []byte) (string, error) {
		var value json.RawMessage
		if json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &value) != nil {
			return "", fmt.Errorf("%w: it is not JSON", ErrUnnamed)
		}
		for depth := 0; string(value) != "null"; depth++ {
			if depth == len(path) {
				return nameIn(value, path)
			}
			if value = member(value, path[depth]); value == nil {
				return "", fmt.Errorf("%w: it has no field %s", ErrUnnamed, strings.Join(path[:depth+1], "."))
			}
		}
		return "", nil
	}
}

// member returns an object's field or an array's element, or else nil.
func member(value json.RawMessage, name string) json.RawMessage {
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &object) == nil {
		return object[name]
	}
	var array []json.RawMessage
	index, err := strconv.Atoi(name)
	if err != nil || json.Unmarshal(value, &array) != nil || index < 0 || index >= len(array) {
		return nil
	}
	return array[index]
}

// nameIn keeps a number's digits, since large IDs would merge as floats.
func nameIn(value json.RawMessage, path []string) (string, error) {
	var text string
	if json.Unmarshal(value, &text) == nil && text != "" {
		return text, nil
	}
	var number json.Number
	if json.Unmarshal(value, &number) == nil && number != "" {
		return number.String(), nil
	}
	return "", fmt.Errorf("%w: its field %s is empty, or neither text nor a number", ErrUnnamed, strings.Join(path, "."))
}
