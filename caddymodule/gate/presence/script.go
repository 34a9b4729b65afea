package presence

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed" // For the script.
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strconv"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp/encode"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/inject"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
)

var (
	//go:embed panel.js
	panelSource string
	//go:embed input.js
	inputSource string
	//go:embed seat.js
	seatSource string
	//go:embed cookies.js
	cookiesSource string
	//go:embed main.js
	mainSource string
	//go:embed lifecycle.js
	lifecycleSource string

	script        = []byte(page.Bundle(panelSource, inputSource, seatSource, cookiesSource, mainSource, lifecycleSource))
	packedScript  = pack(script)
	scriptHash    = sha256.Sum256(script)
	scriptVersion = hex.EncodeToString(scriptHash[:4])
	integrity     = "sha256-" + base64.StdEncoding.EncodeToString(scriptHash[:])
)

func pack(plain []byte) []byte {
	var packed bytes.Buffer
	// With a valid level and a buffer, none of these can fail.
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	_, _ = w.Write(plain)
	_ = w.Close()
	return packed.Bytes()
}

// Script describes the tag, as far as that is the same on every page.
func Script() inject.Script { return inject.Script{Version: scriptVersion, Integrity: integrity} }

// ServeScript answers a request for some version of the script.
func ServeScript(w http.ResponseWriter, r *http.Request, version string) {
	header, body := w.Header(), script
	header.Set("Content-Type", "text/javascript; charset=utf-8")
	header.Set("Vary", "Accept-Encoding")
	// A page from before an upgrade, or from another node, gets today's script. That must not be kept under its name.
	if header.Set("Cache-Control", "no-store"); version == scriptVersion {
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	for _, name := range encode.AcceptedEncodings(r, nil) {
		if name == "gzip" {
			header.Set("Content-Encoding", name)
			body = packedScript
		}
	}
	header.Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // Only a client that has left makes a write fail.
}
