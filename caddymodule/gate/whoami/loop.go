package whoami

import "net/http"

// markHeader goes with each question. A wrong URL can lead a question back to the gate that
// asked it, which would then wait for its own answer. The mark lets that gate say what is wrong.
const markHeader = "Arcs-Whoami"

// Asked reports whether a request is one of this client's own questions.
func (c *Client) Asked(r *http.Request) bool {
	marks := r.Header[markHeader]
	return len(marks) == 1 && marks[0] == c.mark
}
