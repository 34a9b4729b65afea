package caddymodule

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	_ "github.com/caddyserver/caddy/v2/modules/standard"
)

// adapt turns a Caddyfile, with | for line ends, into JSON.
func adapt(text string) (string, error) {
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(strings.ReplaceAll(text, "|", "\n")), nil)
	return string(config), err
}

func TestCaddyfileToJSON(t *testing.T) {
	for text, want := range map[string]string{
		`{|arcs|}`:                       `"arcs":{}`,
		`{|arcs {|store file|}|}`:        `"arcs":{"store":{"module":"file"}}`,
		`{|arcs {|application A {|}|}|}`: `"arcs":{"applications":{"A":{}}}`,
		`{|arcs {|store file "my dir"|application MyApp {|max_users 5|api_key a {env.B}|api_key c|}|application default|}|}`: `"arcs":{"store":{"directory":"my dir","module":"file"},"applications":{"MyApp":{"max_users":5,"api_keys":["a","{env.B}","c"]},"default":{}}}`,
		`{|arcs {|store file x|application A {|api_key k|}|}|arcs {|application B|}|}`:                                       `"arcs":{"store":{"directory":"x","module":"file"},"applications":{"A":{"api_keys":["k"]},"B":{}}}`,
		`:80 {|arcs_api|}`: `{"handle":[{"handler":"arcs_api"}]}`,
		`:80 {|arcs_api /A {|allow ::1 10.0.0.0/8|allow private_ranges|}|}`: `{"match":[{"path":["/A"]}],"handle":[{"allow":["::1","10.0.0.0/8","private_ranges"],"handler":"arcs_api"}]}`,
	} {
		if got, err := adapt(text); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s\ngot  %s, %v\nwant %s", text, got, err, want)
		}
	}
}

func TestCaddyfileMistakes(t *testing.T) {
	for _, test := range []struct {
		text    string
		line    int
		mention string
	}{
		{`{|arcs on|}`, 2, "takes only a block"},
		{`{|arcs {|} store file x|}`, 3, "after the closing brace"},
		{`:80 {|arcs_api {|} allow ::1|}`, 3, "after the closing brace"},
		{`:80 {|arcs_dashboard {|} admins alice|}`, 3, "after the closing brace"},
		{`{|arcs {|stor file|}|}`, 3, `"stor": use store or application`},
		{`{|arcs {|api_key k|}|}`, 3, "application default"},
		{`{|arcs {|store|}|}`, 3, "one of: etcd, file, postgres"},
		{`{|arcs {|store /var/arcs|}|}`, 3, "one of: etcd, file, postgres"},
		{`{|arcs {|store file my dir|}|}`, 3, "quotes"},
		{`{|arcs {|store file ""|}|}`, 3, "directory is empty"},
		{`{|arcs {|store file {|directory x|}|}|}`, 4, "store file [<directory>]"},
		{`{|arcs {|store file|store file x|}|}`, 4, "twice"},
		{`{|arcs {|store file|}|arcs {|store file x|}|}`, 6, "twice"},
		{`{|arcs {|application|}|}`, 3, "one ID"},
		{`{|arcs {|application A B|}|}`, 3, "one ID"},
		{`{|arcs {|application ""|}|}`, 3, "is empty"},
		{`{|arcs {|application a/b|}|}`, 3, "one segment"},
		{`{|arcs {|application "a b"|}|}`, 3, "one segment"},
		{`{|arcs {|application ..|}|}`, 3, "one segment"},
		{`{|arcs {|application {env.ID}|}|}`, 3, "one segment"},
		{`{|arcs {|application MyApp|application myapp|}|}`, 4, `already declared as "MyApp"`},
		{`{|arcs {|application A|}|arcs {|application a|}|}`, 6, `already declared as "A"`},
		{`{|arcs {|application A {|max_user 5|}|}|}`, 4, "use max_users, api_key, callbacks"},
		{`{|arcs {|application A {|webhook http://localhost/a|max_users 1|}|}|}`, 4, "openssl rand"},
		{`{|arcs {|application A {|callbacks http://localhost/a|}|}|}`, 4, "callback_secret"},
		{`{|arcs {|application A {|callback_secret s|callbacks localhost/a|}|}|}`, 5, "not an http or https URL"},
		{`{|arcs {|application A {|callback_secret s|callbacks http://localhost/*|}|}|}`, 5, "wildcard"},
		{`{|arcs {|application A {|callback_secret whsec_!|}|}|}`, 4, "base64"},
		{`{|arcs {|application A {|callback_secret s|webhook http://localhost/a "usr == 1"|}|}|}`, 5, "line 1, column 1"},
		{`{|arcs {|application A {|callback_secret s|webhook http://localhost/a seat == 1|}|}|}`, 5, "backticks"},
		{`{|arcs {|application A {|webhook http://localhost/a|webhook http://localhost/a|}|}|}`, 5, "twice"},
		{`{|arcs {|application A {|max_users|}|}|}`, 4, "whole number"},
		{`{|arcs {|application A {|max_users 0|}|}|}`, 4, "whole number"},
		{`{|arcs {|application A {|max_users 1 000|}|}|}`, 4, "whole number"},
		{`{|arcs {|application A {|max_users 1|max_users 2|}|}|}`, 5, "twice"},
		{`{|arcs {|application A {|api_key {$ARCS_TEST_UNSET}|}|}|}`, 4, "api_key is empty"},
		{`{|arcs {|application A {|api_key k ""|}|}|}`, 4, "api_key is empty"},
		{`:80 {|arcs_api MyApp|}`, 2, "only a matcher"},
		{`:80 {|arcs_api {|allow|}|}`, 3, "needs an address"},
		{`:80 {|arcs_api {|allow localhost|}|}`, 3, "private_ranges"},
		{`:80 {|arcs_api {|api_key k|}|}`, 3, "global arcs block"},
	} {
		_, err := adapt(test.text)
		if err == nil || !strings.Contains(err.Error(), test.mention) || !strings.Contains(err.Error(), fmt.Sprint("Caddyfile:", test.line)) {
			t.Errorf("%s: got %v, want %q at line %d", test.text, err, test.mention, test.line)
		}
	}
}

func TestDirectiveOrder(t *testing.T) {
	config, err := adapt(`:80 {|handle {|respond hi|}|encode|arcs_gate seats 1|arcs_api /A|request_header A b|basic_auth {|alice hash|}|}`)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, match := range regexp.MustCompile(`"handler":"(\w+)"`).FindAllStringSubmatch(config, -1) {
		got = append(got, match[1])
	}
	want := []string{"authentication", "headers", "arcs_api", "encode", "arcs_gate", "subroute", "static_response"}
	if !slices.Equal(got, want) {
		t.Errorf("handlers run as %v, want %v", got, want)
	}
}

func TestExampleIsFormatted(t *testing.T) {
	example, err := os.ReadFile("../Caddyfile.example")
	if err != nil {
		t.Fatal(err)
	}
	example = bytes.ReplaceAll(example, []byte("\r\n"), []byte("\n"))
	if !bytes.Equal(example, caddyfile.Format(example)) {
		t.Error("run caddy fmt --overwrite Caddyfile.example")
	}
}
