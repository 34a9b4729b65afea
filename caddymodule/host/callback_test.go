package host_test

import (
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func TestCallbackURLsAreJudgedAfterCleaning(t *testing.T) {
	application := &host.Application{ID: "app"}
	if _, err := application.Callback("https://a.example/hooks"); err == nil || !strings.Contains(err.Error(), "`callbacks`") {
		t.Errorf("with no prefixes: %v", err)
	}
	for _, text := range []string{"https://A.example:443/hooks/", "http://b.example:81"} {
		prefix, err := host.CallbackPrefix(text)
		if err != nil {
			t.Fatal(err)
		}
		application.Callbacks = append(application.Callbacks, prefix)
	}
	for text, want := range map[string]string{
		"https://a.example/hooks":                          "https://a.example/hooks",
		"HTTPS://A.EXAMPLE:443/hooks/x/?k=v#f\r\n":         "https://a.example/hooks/x/?k=v",
		"https://a.example/x/../hooks//./%61%20b":          "https://a.example/hooks/a%20b",
		"http://b.example:81":                              "http://b.example:81/",
		"https://a.example/hooks-s3cret":                   "",
		"https://a.example/Hooks":                          "",
		"https://a.example/hooks/../s3cret":                "",
		"https://a.example/hooks/%2e%2E/s3cret":            "",
		"https://a.example/hooks/%252e%252e/x":             "",
		"https://a.example/hooks/..;/x":                    "",
		"https://a.example/hooks%2Fx":                      "",
		"https://a.example/hooks/..%5cx":                   "",
		`https://a.example/hooks/..\x`:                     "",
		"https://a.example/hooks/%0a":                      "",
		"https://a.example.c.example/hooks":                "",
		"https://a.example@c.example/hooks":                "",
		"https://u:s3cret@a.example/hooks":                 "",
		"https://a.example:444/hooks":                      "",
		"http://a.example/hooks":                           "",
		"http://b.example":                                 "",
		"//a.example/hooks":                                "",
		"https:a.example/hooks":                            "",
		"http://b.example:81/" + strings.Repeat("x", 3000): "",
	} {
		got, err := application.Callback(text)
		if got != want || (err == nil) != (want != "") || err != nil && strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.60q: got %q, %v; want %q", text, got, err, want)
		}
		if again, _ := application.Callback(got); again != got {
			t.Errorf("%q is cleaned again to %q", got, again)
		}
	}
}
