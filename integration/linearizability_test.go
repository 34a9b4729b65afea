package integration

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const historyClients, callsPerClient = 6, 150

var modelGlobal = h.Global(fmt.Sprintf("application MyApp {\nmax_users %d\n}", modelMaxUsers))

// randomCall draws from few names, so that calls collide.
func randomCall(random *rand.Rand) h.Call {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	user, resource := pick("alice", "bob", "carol", "dave"), pick("doc", "pool", "pool", "vault")
	switch pick("Begin", "Begin", "Bind", "Bind", "Bind", "Bind", "Release", "Release", "CheckIn", "End", "Info", "Info") {
	case "Begin":
		return h.Begin(user, "")
	case "Bind":
		return h.Bind(user, resource, pick("1", "2", "2", "0", "-1", "-2")).WithData(pick("", "x", "y"))
	case "Release":
		return h.Release(user, resource)
	case "CheckIn":
		return h.CheckIn(user)
	case "End":
		return h.End(user)
	default:
		return h.Call{Method: "Info", UserID: pick("", "", user), ResourceID: pick("", "", resource)}
	}
}

func perform(api h.API, call h.Call) (outcome, error) {
	if call.Method == "Info" {
		info, err := api.TryInfo(call.UserID, call.ResourceID)
		return outcome{rows: info.Rows()}, err
	}
	code, err := api.Try(call)
	return outcome{code: code}, err
}

// checkHistory runs concurrent clients in these protocols, and judges what
// they saw. Throughout, a keeper has the vault locked.
func checkHistory(t *testing.T, server *h.Server, seed uint64, protocols ...h.Protocol) porcupine.CheckResult {
	t.Helper()
	// A counter orders events exactly, however coarse the system's clock.
	var clock atomic.Int64
	histories := make([][]porcupine.Operation, historyClients)
	record := func(client int, call h.Call) {
		api := server.API("/MyApp")
		api.Protocol = protocols[client%len(protocols)]
		sent := clock.Add(1)
		result, err := perform(api, call)
		if err != nil {
			t.Errorf("%+v: %v", call, err)
		}
		histories[client] = append(histories[client], porcupine.Operation{
			ClientId: client, Input: call, Call: sent, Output: result, Return: clock.Add(1),
		})
	}

	record(0, h.Begin("keeper", ""))
	record(0, h.Bind("keeper", "vault", "-1"))
	var clients sync.WaitGroup
	for client := range historyClients {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(client)))
			for n := 0; n < callsPerClient && !t.Failed(); n++ {
				record(client, randomCall(random))
			}
		})
	}
	clients.Wait()
	return porcupine.CheckOperationsTimeout(leaseModel, slices.Concat(histories...), h.Patience)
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
			relay := h.Start(t, h.Site(proxyTo(t, func(w http.ResponseWriter, r *http.Request) {
				call, err := io.ReadAll(r.Body)
				if err != nil {
					t.Error(err)
				}
				reply, err := server.TrySend(h.Request{Method: r.Method, Path: r.URL.Path, Body: string(call)})
				if err != nil {
					t.Error(err)
				}
				vaultRefused := bytes.HasPrefix(call, []byte("Bind")) && bytes.Contains(call, []byte("vault")) && reply.Body == "0"
				if lies && vaultRefused && lied.CompareAndSwap(false, true) {
					reply.Body = "1"
				}
				fmt.Fprint(w, reply.Body)
			})))

			if got := checkHistory(t, relay, 0, h.Basic); got != want {
				t.Errorf("got the verdict %s; a lie was told: %t", got, lied.Load())
			}
		})
	}
}
