package api

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// interopFiles lists a folder of captures or drivers. They are other people's
// files, so they are kept outside the checkout.
func interopFiles(t *testing.T, folder, pattern string) []string {
	t.Helper()
	dir := filepath.Join(h.Root(t), "..", "shared", "interop", folder)
	files, err := filepath.Glob(filepath.Join(dir, pattern))
	h.Check(t, err)
	if len(files) == 0 {
		h.Missing(t, "the files of real clients", "put them in "+dir)
	}
	return files
}

// readIndex returns the meaning of each captured request, by file name.
func readIndex(t *testing.T) map[string]h.Call {
	t.Helper()
	file, err := os.Open(interopFiles(t, "wire", "index.tsv")[0])
	h.Check(t, err)
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comma, reader.LazyQuotes = '\t', true
	rows, err := reader.ReadAll()
	h.Check(t, err)

	calls := map[string]h.Call{}
	for _, row := range rows[1:] {
		cell := func(column string) string { return row[slices.Index(rows[0], column)] }
		calls[cell("file")] = h.Call{
			Method: cell("method"), UserID: cell("UserID"), ResourceID: cell("ResourceID"),
			Threshold: cell("Threshold"), Capacity: cell("Capacity"), Data: cell("Data"),
		}
	}
	return calls
}

// replay sends a capture byte for byte.
func replay(t *testing.T, server *h.Server, file string) h.Reply {
	t.Helper()
	request, err := os.ReadFile(file)
	h.Check(t, err)
	conn, err := net.Dial("tcp", server.Addr)
	h.Check(t, err)
	defer conn.Close()
	h.Check(t, conn.SetDeadline(time.Now().Add(h.Patience)))
	_, err = conn.Write(request)
	h.Check(t, err)

	for reader := bufio.NewReader(conn); ; {
		response, err := http.ReadResponse(reader, nil)
		h.Check(t, err)
		reply, err := h.ReadReply(response)
		response.Body.Close()
		h.Check(t, err)
		if reply.Status != http.StatusContinue {
			return reply
		}
	}
}

func TestCapturedRequests(t *testing.T) {
	t.Parallel()
	index, files := readIndex(t), interopFiles(t, "wire", "*.http")
	if len(files) != len(index) {
		t.Errorf("the index has %d rows for %d captures", len(index), len(files))
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			server := h.Start(t, h.APIConfig)
			api := server.API("/MyApp")
			// Only SOAP shows Data exactly.
			api.Protocol = h.SOAP11
			checkMeaning(t, api, index[filepath.Base(file)], func() h.Reply { return replay(t, server, file) })
		})
	}
}

// checkMeaning sets an empty application up so that only the call that was
// meant has the expected effect, and then sends the capture.
func checkMeaning(t *testing.T, api h.API, meant h.Call, send func() h.Reply) {
	t.Helper()
	expectResult := func(want int) {
		t.Helper()
		got, err := send().Code(meant.Method)
		if err != nil || got != want {
			t.Fatalf("got %d (error: %v), want %d", got, err, want)
		}
	}
	user, resource := cmp.Or(meant.UserID, "someone"), cmp.Or(meant.ResourceID, "something")
	begin, userRow := h.Begin(user, ""), user+"|0"
	bind, bindingRow := h.Bind(user, resource, "9"), user+"|"+resource+"|9|"

	switch meant.Method {
	case "Begin":
		expectResult(1)
		h.ExpectRows(t, api.Info(), user+"|"+cmp.Or(meant.Threshold, "0"))
	case "Bind":
		expectResult(-1)
		api.Expect(1, begin)
		expectResult(1)
		h.ExpectRows(t, api.Info(), userRow, user+"|"+resource+"|"+cmp.Or(meant.Capacity, "1")+"|"+meant.Data)
	case "Release":
		api.Expect(1, begin)
		expectResult(0)
		api.Expect(1, bind)
		expectResult(1)
		h.ExpectRows(t, api.Info(), userRow)
	case "CheckIn":
		expectResult(-1)
		api.Expect(1, begin, bind)
		expectResult(1)
		h.ExpectRows(t, api.Info(), userRow, bindingRow)
	case "End":
		api.Expect(1, begin, bind)
		expectResult(1)
		h.ExpectRows(t, api.Info())
	case "Info":
		api.Expect(1, begin, bind, h.Bind(user, "other", ""), h.Begin("peer", ""), h.Bind("peer", resource, "9"), h.Begin("idler", ""))
		got, err := send().Info()
		h.Check(t, err)
		want, err := api.TryInfo(meant.UserID, meant.ResourceID)
		h.Check(t, err)
		if !slices.Contains(got.Rows(), bindingRow) {
			t.Errorf("got %q, without %q", got.Rows(), bindingRow)
		}
		h.ExpectRows(t, got, want.Rows()...)
	case "refused":
		reply, status := send(), http.StatusBadRequest
		if reply.IsSOAP() {
			status = http.StatusInternalServerError
		}
		if reply.Status != status {
			t.Errorf("got %v, want %d", reply, status)
		}
		h.ExpectMention(t, reply.Body, "UTF-8")
		h.ExpectRows(t, api.Info())
	default:
		t.Fatalf("the index gives the unknown method %q", meant.Method)
	}
}

// driverKinds says, by file extension, how to run a driver and how to tell
// that its client library is installed.
var driverKinds = map[string]struct {
	interpreter string
	probe       []string
	packages    string
}{
	".php": {"php", []string{"--ri", "soap"}, "php-cli php-soap"},
	".pl":  {"perl", []string{"-MSOAP::Lite", "-e", "1"}, "libsoap-lite-perl"},
	".py":  {"/usr/bin/python3", []string{"-c", "import zeep"}, "python3-zeep"},
	".sh":  {"sh", []string{"-c", "command -v javac && test -e /usr/share/java/axis.jar"}, "libaxis-java default-jdk-headless"},
}

func TestRealClients(t *testing.T) {
	t.Parallel()
	for _, file := range interopFiles(t, "drivers", "*") {
		if filepath.Ext(file) == ".java" {
			continue // A shell script beside it runs it.
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			kind, known := driverKinds[filepath.Ext(file)]
			if !known {
				t.Fatal("add this kind of driver to driverKinds")
			}
			if h.Command(t, kind.interpreter, kind.probe...).Run() != nil {
				h.Missing(t, "a SOAP client", "apt-get install "+kind.packages)
			}
			// Behind a prefix, a client that follows the WSDL also tests its address.
			server := h.Start(t, h.Global("application MyApp")+h.Site("handle_path /arcs/* {\narcs_api\n}"))
			output, err := server.Command(kind.interpreter, file, server.URL+"/arcs/MyApp").CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, strings.TrimSpace(string(output)))
			}
		})
	}
}
