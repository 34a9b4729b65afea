package stores

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

// The engine's tests compare all of expected.txt, on a clock that stands still.
func TestBinaryOpensKeptData(t *testing.T) {
	t.Parallel()
	sets, err := filepath.Glob(filepath.Join(h.Root(t), "arcs/node/testdata/stored/*/expected.txt"))
	if err != nil || len(sets) == 0 {
		t.Fatalf("found no data set: %v", err)
	}
	for _, path := range sets {
		expected, err := os.ReadFile(path)
		h.Check(t, err)
		for _, form := range []string{"store.zip", "imported.zip", "export"} {
			t.Run(filepath.Base(filepath.Dir(path))+"/"+form, func(t *testing.T) {
				checkKeptData(t, filepath.Join(filepath.Dir(path), form), string(expected))
			})
		}
	}
}

func checkKeptData(t *testing.T, path, expected string) {
	var applications []string
	for _, heading := range regexp.MustCompile(`(?m)^# (\w+): Info$`).FindAllStringSubmatch(expected, -1) {
		applications = append(applications, heading[1])
	}
	// With no callbacks option, nothing is posted to the subscriptions' URLs.
	server := h.New(t, h.Global("application "+strings.Join(applications, "\napplication "))+h.Site("arcs_api"))
	imported := filepath.Base(path) == "export"
	if !imported {
		files, err := zip.OpenReader(path)
		h.Check(t, err)
		defer files.Close()
		h.Check(t, os.CopyFS(server.StoreDir(), files))
	}
	if server.Start(); imported {
		cli.NewOperator(t, server).Run("import", path)
	}
	for _, application := range applications {
		section := func(name string) string {
			_, rest, _ := strings.Cut(expected, fmt.Sprintf("# %s: %s\n", application, name))
			lines, _, _ := strings.Cut(rest, "\n# ")
			return lines
		}
		api := server.API("/" + application)
		api.Protocol = h.SOAP11 // It keeps line ends in Data.
		info := api.Info()
		if got := keptInfo(info); got != section("Info") {
			t.Errorf("%s has\n%swant\n%s", application, got, section("Info"))
		}
		if got := keptRequests(t, server, api.Path, info); got != section("tokens and requests") {
			t.Errorf("%s has\n%swant\n%s", application, got, section("tokens and requests"))
		}
		api.Expect(1, h.Begin("newcomer", "0"))
		var next uint64
		_, err := fmt.Sscanf(section("going on"), "the next fence is %d", &next)
		h.Check(t, err)
		// An import skips ahead to the present time.
		if got := keptCall(t, server, api.Path, `{"Method":"Bind","UserID":"newcomer","ResourceID":"new"}`).Fence; got < next || got > next && !imported {
			t.Errorf("the next fence of %s is %d, want %d", application, got, next)
		}
	}
}

func keptInfo(info h.Info) (text string) {
	const layout = "2006-01-02T15:04:05.000"
	for _, u := range info.Users {
		text += fmt.Sprintf("%s since %s, active %s, threshold %s\n", u.UserID, u.InitialTimestamp.Format(layout), u.ActivityTimestamp.Format(layout), u.Threshold)
	}
	for _, b := range info.Bindings {
		text += fmt.Sprintf("%s holds %s since %s, updated %s, capacity %s, data %q\n",
			b.UserID, b.ResourceID, b.InitialTimestamp.Format(layout), b.UpdateTimestamp.Format(layout), b.Capacity, b.Data)
	}
	return text
}

func keptRequests(t *testing.T, server *h.Server, path string, info h.Info) (text string) {
	for _, u := range info.Users {
		call := `{"Method":"Requests","UserID":` + strconv.Quote(u.UserID)
		with := keptCall(t, server, path, call+`,"Token":"a secret of the session"}`)
		if with.Success == 1 {
			text += fmt.Sprintf("%s gets %d without a token\n", u.UserID, keptCall(t, server, path, call+"}").Success)
		}
		for _, r := range with.Requests {
			text += fmt.Sprintf("%s has request %d from %s: %q\n", u.UserID, r.RequestID, r.FromUserID, r.Text)
		}
	}
	return text
}

func keptCall(t *testing.T, server *h.Server, path, call string) (result struct {
	Success  int
	Fence    uint64
	Requests []struct {
		RequestID        int
		FromUserID, Text string
	}
}) {
	t.Helper()
	reply := server.Expect(http.StatusOK, h.Request{Method: http.MethodPost, Path: path, Header: h.Header{"Content-Type": "application/json"}, Body: call})
	h.Check(t, json.Unmarshal([]byte(reply.Body), &result))
	return result
}
