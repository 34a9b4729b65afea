package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/anishathalye/porcupine"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// Users are those that RandomCall names.
var Users = []string{"alice", "bob", "carol", "dave"}

// RandomCall draws from few names, so that calls collide.
func RandomCall(random *rand.Rand) h.Call {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	user, resource := pick(Users...), pick("doc", "pool", "pool", "vault")
	switch pick("Begin", "Begin", "Bind", "Bind", "Bind", "Bind", "Release", "Release", "CheckIn", "End", "Info", "Info") {
	case "Begin":
		return h.Begin(user, "")
	case "Bind":
		return h.Bind(user, resource, pick("1", "2", "4", "4", "0", "-1", "-3")).WithData(pick("", "x", "y")).WithCount(pick("", "", "1", "2", "3"))
	case "Release":
		return h.Release(user, resource)
	case "CheckIn":
		return h.Call{Method: "CheckIn", UserID: user, ResourceID: pick("", resource)}
	case "End":
		return h.End(user)
	default:
		return h.Call{Method: "Info", UserID: pick("", "", user), ResourceID: pick("", "", resource)}
	}
}

// History is the calls made of one application, which starts empty. It is safe
// for concurrent use.
type History struct {
	// A counter orders events exactly, however coarse the system's clock.
	clock atomic.Int64

	mu                sync.Mutex
	answered, inDoubt []porcupine.Operation
}

// Record makes a call. After an error, the call may or may not have taken effect.
func (y *History) Record(api h.API, call h.Call) error {
	sent := y.clock.Add(1)
	result, err := perform(api, call)
	operation := porcupine.Operation{Input: call, Call: sent, Return: y.clock.Add(1)}

	y.mu.Lock()
	defer y.mu.Unlock()
	if err == nil {
		operation.Output = result
		y.answered = append(y.answered, operation)
	} else if call.Method != "Info" {
		y.inDoubt = append(y.inDoubt, operation)
	}
	return err
}

func perform(api h.API, call h.Call) (outcome, error) {
	if call.Method == "Info" {
		info, err := api.TryInfo(call.UserID, call.ResourceID)
		return outcome{rows: info.Rows()}, err
	}
	code, seats, err := api.TrySeats(call)
	return outcome{code: code, seats: seats}, err
}

// Size counts the calls that were answered, and those in doubt.
func (y *History) Size() (answered, inDoubt int) {
	y.mu.Lock()
	defer y.mu.Unlock()
	return len(y.answered), len(y.inDoubt)
}

// Check looks for one order of the calls that explains every answer.
func (y *History) Check() porcupine.CheckResult {
	y.mu.Lock()
	defer y.mu.Unlock()
	operations := slices.Clone(y.answered)
	for _, doubtful := range y.inDoubt {
		doubtful.Return = y.settledAfter(doubtful.Return)
		operations = append(operations, doubtful)
	}
	return porcupine.CheckOperationsTimeout(leaseModel.ToModel(), operations, h.Patience)
}

// settledAfter is when the first change that was sent after a failure had been
// acknowledged. The failed call must take effect before that or never, or a retry
// would not be safe. The bound also keeps the search small.
func (y *History) settledAfter(failure int64) int64 {
	settled := int64(math.MaxInt64)
	for _, o := range y.answered {
		if o.Call > failure && o.Input.(h.Call).Method != "CheckIn" && o.Output.(outcome).code == 1 {
			settled = min(settled, o.Return)
		}
	}
	return settled
}

var leaseModel = porcupine.NondeterministicModel{
	Init: func() []any { return []any{leases{}} },
	Step: func(state, input, output any) []any {
		next, want := state.(leases).apply(input.(h.Call))
		switch got, answered := output.(outcome); {
		case !answered:
			return []any{state, next}
		case got.code == want.code && got.seats == want.seats && slices.Equal(got.rows, want.rows):
			return []any{next}
		}
		return nil
	},
	Equal: func(a, b any) bool {
		x, y := a.(leases), b.(leases)
		return slices.Equal(x.users, y.users) && slices.Equal(x.bindings, y.bindings)
	},
}
