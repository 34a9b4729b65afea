package api

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/model"
)

const historyClients, callsPerClient = 6, 150

var modelGlobal = h.Global(fmt.Sprintf("application MyApp {\nmax_users %d\n}", model.MaxUsers))

// checkHistory runs concurrent clients in these protocols, and judges what
// they saw. Throughout, a keeper has the vault locked.
func checkHistory(t *testing.T, server *h.Server, seed uint64, protocols ...h.Protocol) porcupine.CheckResult {
	t.Helper()
	var history model.History
	record := func(client int, call h.Call) {
		api := server.API("/MyApp")
		api.Protocol = protocols[client%len(protocols)]
		if err := history.Record(api, call); err != nil {
			t.Errorf("%+v: %v", call, err)
		}
	}

	record(0, h.Begin("keeper", ""))
	record(0, h.Bind("keeper", "vault", "-1"))
	var clients sync.WaitGroup
	for client := range historyClients {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(client)))
			for n := 0; n < callsPerClient && !t.Failed(); n++ {
				record(client, model.RandomCall(random))
			}
		})
	}
	clients.Wait()
	return history.Check()
}

func TestAPICallsAreLinearizable(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			server := h.Start(t, modelGlobal+h.Site("arcs_api"))
			if verdict := checkHistory(t, server, seed, h.Protocols...); verdict != porcupine.Ok {
				t.Errorf("got the verdict %s", verdict)
			}
		})
	}
}

// The same check must pass through an honest relay, and fail when the relay
// turns a single refusal of the vault into a grant.
func TestLinearizabilityCheckCatchesAFalseGrant(t *testing.T) {
	t.Parallel()
	for want, lies := range map[porcupine.CheckResult]bool{porcupine.Ok: false, porcupine.Illegal: true} {
		t.Run(string(want), func(t *testing.T) {
			t.Parallel()
			server := h.Start(t, modelGlobal+h.Site("arcs_api"))
			var lied atomic.Bool
			relay := h.Start(t, h.Site(h.ProxyTo(t, func(w http.ResponseWriter, r *http.Request) {
				call, err := io.ReadAll(r.Body)
				if err != nil {
					t.Error(err)
				}
				extras := h.Header{}
				for name := range r.Header {
					if strings.HasPrefix(name, "Arcs-") {
						extras[name] = r.Header.Get(name)
					}
				}
				reply, err := server.TrySend(h.Request{Method: r.Method, Path: r.URL.Path, Header: extras, Body: string(call)})
				if err != nil {
					t.Error(err)
				}
				vaultRefused := bytes.HasPrefix(call, []byte("Bind")) && bytes.Contains(call, []byte("vault")) && reply.Body == "0"
				if lies && vaultRefused && lied.CompareAndSwap(false, true) {
					reply.Body = "1"
				}
				w.Header()["Arcs-Seats"] = reply.Header["Arcs-Seats"]
				fmt.Fprint(w, reply.Body)
			})))

			if got := checkHistory(t, relay, 0, h.Basic); got != want {
				t.Errorf("got the verdict %s; a lie was told: %t", got, lied.Load())
			}
		})
	}
}
