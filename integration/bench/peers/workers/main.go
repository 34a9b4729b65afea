// Command workers takes and frees leases through one of several Go clients. All of them run in
// this one program, so that none gains from another's heap or way of counting.
//
// It reads a duration from each line of its input, runs its workers for that long, and
// prints how many calls they made and in how many seconds.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A round takes a lease and frees it, which is two calls. It checks both replies.
type round func(context.Context) error

// settings are the command's flags.
type settings struct {
	address, pool string
	// take and release are the IDs of Valkey's scripts.
	take, release string
	workers       int
}

// A client connects to its server, and returns a function that makes each worker's round.
var clients = map[string]func(settings) func(user string) round{
	"arcs": arcsClient, "http": httpClient, "etcd": etcdClient, "valkey": valkeyClient,
}

func main() {
	var s settings
	client := flag.String("client", "", "arcs, http, etcd or valkey")
	flag.StringVar(&s.address, "address", "", "the server's `address`")
	flag.StringVar(&s.pool, "pool", "", "the `resource`, which has a seat for each worker")
	flag.StringVar(&s.take, "take", "", "the `ID` of Valkey's script that takes a seat")
	flag.StringVar(&s.release, "release", "", "the `ID` of the script that frees it")
	flag.IntVar(&s.workers, "workers", 1, "how many work at once")
	flag.Parse()

	newRound, rounds := clients[*client](s), make([]round, s.workers)
	for i := range rounds {
		rounds[i] = newRound(fmt.Sprintf("%s-user-%03d", s.pool, i))
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		duration, err := time.ParseDuration(lines.Text())
		check(err)
		start := time.Now()
		calls := work(rounds, duration)
		fmt.Println(calls, time.Since(start).Seconds())
	}
}

func work(rounds []round, duration time.Duration) (calls int64) {
	var stop atomic.Bool
	var total atomic.Int64
	var workers sync.WaitGroup
	time.AfterFunc(duration, func() { stop.Store(true) })
	for _, r := range rounds {
		workers.Go(func() {
			var made int64
			for ; made == 0 || !stop.Load(); made += 2 {
				check(r(context.Background()))
			}
			total.Add(made)
		})
	}
	workers.Wait()
	return total.Load()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
