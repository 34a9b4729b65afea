package caddymodule

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
)

// withStore returns the config of a probe and a store line, with | for line ends.
func withStore(t *testing.T, line string) []byte {
	t.Helper()
	adapted, err := adapt("{|arcs {|store " + line + "|}|}")
	check(t, err)
	var parsed caddy.Config
	check(t, json.Unmarshal([]byte(adapted), &parsed))
	return fmt.Appendf(nil, `{
		"admin":{"disabled":true,"config":{"persist":false}},
		"logging":{"logs":{"default":{"level":"debug","writer":{"output":"memory","name":"stores"}}}},
		"apps":{"probe":{},"arcs":%s}}`, parsed.AppsRaw["arcs"])
}

func validateStore(t *testing.T, line string) error {
	t.Helper()
	var parsed caddy.Config
	check(t, json.Unmarshal(withStore(t, line), &parsed))
	return caddy.Validate(&parsed)
}

// loadStore returns the node of a new config, once the store answers.
func loadStore(t *testing.T, line string) *node.Node {
	t.Helper()
	check(t, caddy.Load(withStore(t, line), true))
	running, err := lastProbe.app.Node(t.Context())
	check(t, err)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		_, err := running.Calls.Do(t.Context(), arcs.Command{Op: arcs.Begin, Application: "default", User: "first"})
		if err == nil {
			return running
		}
		if time.Now().After(deadline) {
			t.Fatalf("%v:\n%s", err, logged("stores"))
		}
	}
}

func TestSharedStoreSyntax(t *testing.T) {
	for line, want := range map[string]string{
		`etcd a b {|prefix p|username u|password {env.P}|tls_ca ca|tls_client_auth c k|compaction off|}`: `{"compaction":"off","endpoints":["a","b"],"module":"etcd","password":"{env.P}","prefix":"p","tls_ca":"ca","tls_certificate":"c","tls_key":"k","username":"u"}`,
		`postgres {env.URL} {|prefix p|}`: `{"module":"postgres","prefix":"p","url":"{env.URL}"}`,
	} {
		if got := string(withStore(t, line)); !strings.Contains(got, want) {
			t.Errorf("%s\ngot  %s\nwant %s", line, got, want)
		}
	}
	for line, mention := range map[string]string{
		`etcd`:                                    "endpoint is missing",
		`etcd a {|user u|}`:                       "unknown etcd option",
		`etcd a {|password ""|}`:                  "empty value",
		`etcd a {|password a hunter2|}`:           "password <secret>",
		`etcd a {|prefix a|prefix b|}`:            "twice",
		`etcd a {|tls_client_auth c|}`:            "<key-file>",
		`etcd a {|compaction no|}`:                "on or off",
		`postgres`:                                "postgres <url>",
		`postgres host=a password=hunter2`:        "postgres <url>",
		`postgres {env.URL} {|password hunter2|}`: "in the URL",
	} {
		_, err := adapt("{|arcs {|store " + line + "|}|}")
		if text := fmt.Sprint(err); !strings.Contains(text, mention) || !strings.Contains(text, "Caddyfile:") || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %v, want %q and a line", line, err, mention)
		}
	}
}

func TestSharedStoreMistakes(t *testing.T) {
	workspace(t)
	t.Setenv("EMPTY", "")
	check(t, os.WriteFile("empty.pem", nil, 0o600))
	for line, mention := range map[string]string{
		`etcd a {|username u|password {env.EMPTY}|}`:     "password: ",
		`etcd a {|password hunter2|}`:                    "both or neither",
		`etcd http://u:hunter2@a`:                        "has credentials",
		`etcd a {|prefix a@b|}`:                          "the prefix is",
		`etcd a {|tls_ca missing.pem|}`:                  "missing.pem",
		`etcd a {|tls_ca empty.pem|}`:                    "no certificate",
		`etcd a {|tls_client_auth empty.pem empty.pem|}`: "client certificate",
		`postgres {env.EMPTY}`:                           "url: ",
		`postgres postgres://u:{env.EMPTY}@a/db`:         "url: ",
		`postgres postgres://u:1/hunter2@a/db`:           "percent-encode",
		`postgres postgres://a/db {|prefix "a; b"|}`:     "the prefix is",
	} {
		if text := fmt.Sprint(validateStore(t, line)); !strings.Contains(text, mention) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %s, want %q", line, text, mention)
		}
	}
}

func TestValidatingConnectsToNoStore(t *testing.T) {
	workspace(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	address := listener.Addr().String()
	check(t, validateStore(t, "etcd http://"+address+" {|username u|password p|}"))
	check(t, validateStore(t, "postgres "+servers.PostgresURL(address)))

	ours, err := net.Dial("tcp", address)
	check(t, err)
	defer ours.Close()
	first, err := listener.Accept()
	check(t, err)
	defer first.Close()
	if first.RemoteAddr().String() != ours.LocalAddr().String() {
		t.Error("validating made a connection")
	}
}

// checkReloads takes a store line with the password {env.STORE_PASSWORD}, and
// what sets that password on the server.
func checkReloads(t *testing.T, line string, setPassword func(string)) {
	workspace(t)
	use := func(password string) {
		setPassword(password)
		t.Setenv("STORE_PASSWORD", password)
	}
	use("hunter2")
	first := loadStore(t, line)
	lastProbe.bind(t, "alice", rules.Success)
	if loadStore(t, line) != first {
		t.Error("the same settings opened another engine")
	}

	t.Setenv("STORE_PASSWORD", "hunter0")
	working := lastProbe
	if text := fmt.Sprint(caddy.Load(withStore(t, line), true)); !strings.Contains(text, "authentication failed") || strings.Contains(text, "hunter") {
		t.Errorf("a reload with a wrong password gave %s", text)
	}
	working.bind(t, "bob", rules.Refused)

	// With nothing to lose, a node starts and goes on trying.
	check(t, caddy.Stop())
	check(t, caddy.Load(withStore(t, line), true))
	awaitLogged(t, "stores", "authentication failed")

	use("hunter3")
	loadStore(t, line)
	lastProbe.bind(t, "bob", rules.Refused)
	if strings.Contains(logged("stores"), "hunter") {
		t.Errorf("a password was logged:\n%s", logged("stores"))
	}
}

func TestEtcdReloads(t *testing.T) {
	certificates := servers.NewCertificates(t)
	cluster := servers.StartEtcdTLS(t, certificates)
	client, ctx := cluster.Client(0), t.Context()
	succeed := func(_ any, err error) { check(t, err) }
	// The certificate's user administers, and the store signs in as root.
	succeed(client.RoleAdd(ctx, "root"))
	for _, user := range []string{"root", "certified"} {
		succeed(client.UserAdd(ctx, user, "unused"))
		succeed(client.UserGrantRole(ctx, user, "root"))
	}
	succeed(client.AuthEnable(ctx))
	line := fmt.Sprintf("etcd %s {|username root|password {env.STORE_PASSWORD}|tls_ca %q|tls_client_auth %q %q|}",
		strings.TrimPrefix(cluster.Endpoints()[0], "https://"), certificates.CA, certificates.Certificate, certificates.Key)
	checkReloads(t, line, func(password string) { succeed(client.UserChangePassword(ctx, "root", password)) })
}

func TestPostgresReloads(t *testing.T) {
	certificates := servers.NewCertificates(t)
	db := servers.StartPostgresTLS(t, certificates)
	db.Query("create role arcs login")
	db.Query("create database arcs owner arcs")
	line := "postgres postgres://arcs:{env.STORE_PASSWORD}@" + db.Address() + "/arcs?sslmode=verify-full&sslrootcert=" + certificates.CA
	checkReloads(t, line, func(password string) { db.Query("alter role arcs password '" + password + "'") })
}
