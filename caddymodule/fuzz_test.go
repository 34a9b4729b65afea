package caddymodule

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

// strayWord is put somewhere in each fuzzed Caddyfile, to see that no word is ignored.
const strayWord = "zqzq"

var (
	// namesFiles finds the settings that make validation read a file.
	namesFiles = regexp.MustCompile(`\{file\.|"tls_|"url":"postgres[^?]*\?`)
	// Caddy words its own errors about matchers.
	lineNumber = regexp.MustCompile(`Caddyfile:\d+|matcher`)
)

// ownTokens returns the words of our directives. It fails for a text that has
// others, or whose adapting could read a file outside the working directory.
func ownTokens(text string) (words []string, ok bool) {
	tokens, err := caddyfile.Tokenize([]byte(text), "Caddyfile")
	// An environment variable's default could spell any word.
	if err != nil || strings.Contains(text, "{$") {
		return nil, false
	}
	for i, token := range tokens {
		if token.Text == "import" || i > 0 && tokens[i-1].Text == "page" && !filepath.IsLocal(token.Text) {
			return nil, false
		}
	}
	blocks, err := caddyfile.Parse("Caddyfile", []byte(text))
	if err != nil || len(blocks) != 2 || !slices.Equal(blocks[1].GetKeysText(), []string{":8000"}) {
		return nil, false
	}
	for _, segment := range slices.Concat(blocks[0].Segments, blocks[1].Segments) {
		if name := segment.Directive(); slices.Contains([]string{"arcs", "arcs_gate", "arcs_api", "arcs_dashboard"}, name) {
			for _, token := range segment {
				words = append(words, token.Text)
			}
		} else if name != "@m" {
			return nil, false
		}
	}
	return words, true
}

// FuzzCaddyfile checks that a mistake gets its line, that no word is ignored,
// and that validation neither panics nor writes.
func FuzzCaddyfile(f *testing.F) {
	for _, seed := range [][2]string{
		{"store file dir|application A {|max_users 5|api_key k {env.HOME}|}", "arcs_api /A {|allow ::1 10.0.0.0/8 private_ranges|}"},
		{"application A {|callbacks http://localhost/a/|callback_secret whsec_YQ==|webhook http://localhost/b `type == \"bound\"`|}", "arcs_api"},
		{"store etcd localhost:1 http://localhost:2 {|prefix p|username u|password s|compaction off|}", "arcs_dashboard /d {|allow 127.0.0.1|admins a b|}"},
		{"store etcd localhost:1 {|tls_ca a|tls_client_auth b c|}", "arcs_gate seats unlimited"},
		{"store postgres postgres://u:p@localhost:1/d {|prefix p|}", "arcs_gate a 1|arcs_gate /edit/* doc:{path.1} {header.N}"},
		{"application A", "arcs_gate s 2 {|application A|threshold 90s|user {arcs.visitor}|anonymous pass|fold_case|when_full refuse|priority -1|max_hold 1h|}"},
		{"store file", "arcs_gate s 2 {|takeover|show_holders|status 503|page off|fail_open|}"},
		{"", "arcs_gate s 2 {|whoami http://localhost/me json a.b|whoami http://localhost/ regexp (a+)|whoami http://localhost/ header U|}"},
		{"", "@m path /m|arcs_gate @m s 2 {|passive /a /b|passive @m|logout method POST|release {|path /r|query a=b|}|}"},
	} {
		f.Add(strings.ReplaceAll(seed[0], "|", "\n"), strings.ReplaceAll(seed[1], "|", "\n"), int16(-1))
	}
	directory := f.TempDir()
	f.Fuzz(func(t *testing.T, global, site string, strayAt int16) {
		t.Chdir(directory)
		for _, name := range []string{"HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"} {
			t.Setenv(name, directory)
		}
		text := "{\narcs {\n" + global + "\n}\n}\n:8000 {\n" + site + "\n}\n"
		if strayAt >= 0 {
			at := int(strayAt) % len(text)
			text = text[:at] + " " + strayWord + " " + text[at:]
		}
		words, ok := ownTokens(text)
		if !ok {
			t.Skip("the text is not ours alone, or may name a file")
		}
		adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(text), nil)
		if err != nil {
			if !lineNumber.MatchString(err.Error()) {
				t.Fatalf("%s\ngives an error with no line: %v", text, err)
			}
			return
		}
		if slices.Contains(words, strayWord) && !strings.Contains(strings.ToLower(string(adapted)), strayWord) {
			t.Fatalf("%s\nhas %s ignored in %s", text, strayWord, adapted)
		}
		if namesFiles.Match(adapted) {
			return
		}
		config := new(caddy.Config)
		check(t, json.Unmarshal(adapted, config))
		check(t, json.Unmarshal([]byte(`{"logs":{"default":{"writer":{"output":"discard"}}}}`), &config.Logging))
		if err := caddy.Validate(config); err != nil && strings.Contains(err.Error(), "decoding module config") {
			t.Fatalf("%s\ngives JSON that is not understood: %v", text, err)
		}
		if made, err := os.ReadDir(directory); err != nil || len(made) > 0 {
			t.Fatalf("%s\nmade %v, %v", text, made, err)
		}
	})
}
