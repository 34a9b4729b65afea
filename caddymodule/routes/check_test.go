package routes_test

import (
	"strings"
	"testing"
)

const (
	app      = "reverse_proxy localhost:3000"
	login    = "forward_auth localhost:9091 {|uri /|copy_headers Remote-User|}"
	tryFiles = "try_files {path} /index.html"
)

func TestMisplacedGatesFailTheLoad(t *testing.T) {
	for site, want := range map[string]string{
		"route {|" + app + "|gate a|}":                                                    "no request gets to a",
		tryFiles + "|handle /edit/* {|gate a|}|" + app:                                    "to /index.html, so they miss the gate",
		"rewrite /edit/* /app.php|gate /edit/* a":                                         "to /app.php, so they miss the gate",
		"gate a {header.remote-user}|handle {|" + login + "|}":                            "own Remote-User header, which is read before forward_auth",
		login + "|vars u {header.Remote-User}|gate a {vars.u}":                            "own Remote-User header",
		"gate a {rank}|handle {|map {host} {rank} {|x 1|}|}":                              "{rank}, which is read before map",
		"gate a {header.U}|route {|" + login + "|request_header U {header.Remote-User}|}": "own U header, which is read before request_header",
		// A login in a block that the gate's requests do not enter protects nothing.
		"handle /x {|" + login + "|}|handle {|gate a {header.Remote-User}|route {|" + login + "|}|}": "own Remote-User header",
	} {
		if _, err := load(t, "", site); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", site, err, want)
		}
	}
}

func TestGatesThatWorkLoad(t *testing.T) {
	for _, site := range []string{
		"route {|reverse_proxy /x localhost:3000|gate a|}",
		"route {|file_server {|pass_thru|}|gate a|}",
		"redir https://example.com{uri}|gate a",
		"try_files {path} {path}.html|handle /edit/* {|gate a|}",
		"try_files {path} =404|handle /edit/* {|gate a|}",
		"rewrite /favicon.ico /static/icon.png|handle /edit/* {|gate a|}",
		"rewrite * /app{uri}|handle /app/edit/* {|gate a|}",
		"@page not path /edit/*|rewrite @page /index.html|handle /edit/* {|gate a|}",
		"@outside not remote_ip 10.0.0.0/8|rewrite @outside /closed.html|handle /edit/* {|gate a|}",
		"try_files {path} /index.php|@scripts path *.php|handle @scripts {|gate a|}",
		tryFiles + "|handle /report.cgi {|gate a|" + app + "|}",
		tryFiles + "|handle /admin/* {|gate a|php_fastcgi localhost:9000|}",
		"handle /edit/* {|gate a|" + app + "|}|handle {|" + tryFiles + "|file_server|}",
		"route /blog/* {|php_fastcgi localhost:9000|}|route /edit/* {|gate a|}",
		"handle /x {|gate a {header.Remote-User}|}|handle {|" + login + "|}",
		"gate a {header.Authorization}|handle {|request_header Authorization secret|}",
		"map {a} {b} {|x {b}|}|gate a {b}",
	} {
		if _, err := load(t, "", site); err != nil {
			t.Errorf("%s\ngave %v", site, err)
		}
	}
}
