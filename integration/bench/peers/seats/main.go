// Command seats is the service that one would write instead of using caddy-arcs.
// A request for /<script>/<pool>/<capacity> runs a script that Valkey has loaded,
// for the user in X-User. It answers 200 for a result of 1, and otherwise 429.
package main

import (
	"context"
	"flag"
	"io"
	"log"
	"net/http"

	"github.com/valkey-io/valkey-go"
)

func main() {
	listen := flag.String("listen", "", "the `address` to serve")
	server := flag.String("valkey", "", "Valkey's `address`")
	flag.Parse()

	// The client pipelines concurrent calls, so that they share a sync.
	client, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{*server}, DisableCache: true})
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("/{script}/{pool}/{capacity}", func(w http.ResponseWriter, r *http.Request) {
		call := client.B().Evalsha().Sha1(r.PathValue("script")).Numkeys(1).Key(r.PathValue("pool")).
			Arg(r.Header.Get("X-User"), r.PathValue("capacity")).Build()
		switch result, err := client.Do(context.Background(), call).AsInt64(); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case result != 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case r.Method == http.MethodPost:
			// forward_auth, which sends a GET, would drop its connection at a body.
			_, _ = io.WriteString(w, "1") // The client checks the reply.
		}
	})
	log.Fatal(http.ListenAndServe(*listen, nil))
}
