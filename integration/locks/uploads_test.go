package locks

import (
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// upload is a multipart form with a file that is larger than the gate reads ahead. The fields follow the file.
func upload(t *testing.T, user, path string, fields ...string) h.Request {
	t.Helper()
	var body strings.Builder
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("attachment", "film.mp4")
	h.Check(t, err)
	_, err = io.WriteString(file, strings.Repeat("x", 9<<20))
	h.Check(t, err)
	for i := 0; i < len(fields); i += 2 {
		h.Check(t, form.WriteField(fields[i], fields[i+1]))
	}
	h.Check(t, form.Close())
	return h.Request{Method: http.MethodPost, Path: path, Body: body.String(), Header: h.Header{h.UserHeader: user, "Content-Type": form.FormDataContentType()}}
}

func TestFieldAfterALargeFileCannotPassTheLock(t *testing.T) {
	t.Parallel()
	server, _, app := startWiki(t, formLock())
	server.Expect(http.StatusOK, post("alice", "/wiki.php", "do", "edit", "id", "plan"))
	server.Expect(http.StatusRequestEntityTooLarge, upload(t, "bob", "/wiki.php", "id", "plan", "text", "his", "do", "save"))
	app.expectText(t, "")
	server.Expect(http.StatusOK, upload(t, "bob", "/wiki.php", "id", "plan", "do", "attach"))
}
