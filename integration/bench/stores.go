package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
)

// storeCases compares one node and three on each shared store with the file store.
func storeCases(s *session, _ options) []*benchCase {
	etcd, postgres := s.startEtcd(), servers.StartPostgres(s)
	postgresProcesses := func() (pids []int) {
		for pid := range strings.FieldsSeq(postgres.Query("select string_agg(pid::text, ' ') from pg_stat_activity where pid <> pg_backend_pid()")) {
			n, err := strconv.Atoi(pid)
			harness.Check(s, err)
			pids = append(pids, n)
		}
		return pids
	}
	file := s.startAPI("", "")
	file.begin(anyone)
	var cases []*benchCase
	for _, store := range []struct {
		name, line string
		pids       func() []int
	}{
		{"etcd", "store etcd " + etcd.url(), func() []int { return etcd.pids }},
		{"PostgreSQL", "store postgres " + postgres.URL(), postgresProcesses},
	} {
		for _, size := range []int{1, 3} {
			nodes := make([]apiServer, size)
			var pids []int
			for i := range nodes {
				nodes[i] = s.startAPI(fmt.Sprintf("%s {\nprefix nodes%d\n}", store.line, size), "")
				pids = append(pids, nodes[i].pids...)
			}
			nodes[0].checkLimitWith(nodes[size-1])
			nodes[0].begin(anyone)
			where := fmt.Sprintf("%s, %d node(s)", store.name, size)
			for _, c := range []*benchCase{nodes[0].bindCase(where, harness.Basic), nodes[0].arrayCase(", "+where, arraySize)} {
				for i, client := range c.clients {
					client.(*scriptClient).addr = nodes[i%size].addr
				}
				// PostgreSQL starts a process for each connection.
				c.refresh = func() { c.pids = append(store.pids(), pids...) }
				cases = append(cases, c)
			}
		}
	}
	return against(file.bindCase("the file store", harness.Basic), cases...)
}
