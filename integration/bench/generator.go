package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// generatorFlag makes a copy of this program be the crowd. In one process with the crowd, the
// client that times a holder's requests would wait for the crowd's goroutines.
const generatorFlag = "generate-crowd"

// crowdOrder is a line of the generator's input. The first starts the crowd, and each sets the way of those far back.
type crowdOrder struct {
	Size      int
	Addr      string
	OverHTTPS bool
}

// crowdTally is the answer to an order. It counts from the start.
type crowdTally struct {
	Asked, Late int64
	Fault       string
}

// generator is the benchmark's end of the copy.
type generator struct {
	*session
	orders  *json.Encoder
	tallies *json.Decoder
}

// startGenerator returns once the visitors numbered from 1 to size are waiting.
func (s *session) startGenerator(addr string, size int) generator {
	program, err := os.Executable()
	harness.Check(s, err)
	cmd := harness.Command(s, program, "-"+generatorFlag)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	harness.Check(s, err)
	output, err := cmd.StdoutPipe()
	harness.Check(s, err)
	harness.Check(s, cmd.Start())
	s.Cleanup(func() {
		input.Close()
		_ = cmd.Wait() // A failure has already shown as a missing tally.
	})
	g := generator{s, json.NewEncoder(input), json.NewDecoder(output)}
	g.order(crowdOrder{Size: size, Addr: addr})
	return g
}

func (g generator) order(o crowdOrder) (tally crowdTally) {
	harness.Check(g, g.orders.Encode(o))
	harness.Check(g, g.tallies.Decode(&tally))
	if tally.Fault != "" {
		g.Fatalf("the crowd: %s", tally.Fault)
	}
	return tally
}

// generateCrowd is all that the copy does.
func generateCrowd() {
	var crowd *waiters
	for orders, tallies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var o crowdOrder
		if err := orders.Decode(&o); err == io.EOF {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		by := route{addr: o.Addr, overHTTPS: o.OverHTTPS}
		if crowd == nil {
			// Two cores could not open a connection for each arrival quickly enough, so the crowd arrives through a proxy's.
			crowd = startWaiters(by, route{addr: o.Addr, proxied: true})
			crowd.join(1, o.Size)
		}
		crowd.route.Store(&by)
		tally := crowdTally{Asked: crowd.asked.Load(), Late: crowd.late.Load()}
		if fault := crowd.fault.Load(); fault != nil {
			tally.Fault = fmt.Sprint(*fault)
		}
		if err := tallies.Encode(tally); err != nil {
			log.Fatal(err)
		}
	}
}
