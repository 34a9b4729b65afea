package main

import (
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// leaseCases compares the API with etcd and Valkey, and its protocols with Basic.
func leaseCases(s *session, _ options) []*benchCase {
	etcd := s.startEtcd()
	grpcLocks, grpcBeats := etcd.grpcCases()
	gatewayLocks, gatewayBeats := etcd.gatewayCases()
	direct, pipelined, served := valkeyCases(s)

	a := s.startAPI("", "")
	a.begin(anyone)
	basic, arrays := a.bindCase("Basic", harness.Basic), a.arrayCase("", arraySize)
	checkIn := a.calls("CheckIn, Basic", harness.Basic, harness.CheckIn(anyone))
	request := a.request(harness.Basic, harness.CheckIn(anyone))
	request.Path = "/respond"
	respond := a.load("respond", apiClients, apiClients, a.exchange(request, appPage))
	s.rateTarget("Bind and Release / etcd by gRPC", atLeast(2), basic, grpcLocks)
	s.rateTarget("Bind and Release / Valkey behind HTTP", atLeast(1), basic, served)
	s.rateTarget("Bind and Release / Valkey direct", noGoal, basic, direct)
	s.rateTarget("Bind and Release / respond", noGoal, basic, respond)
	s.rateTarget("CheckIn / etcd's gateway", atLeast(2), checkIn, gatewayBeats)

	var others []*benchCase
	for _, protocol := range protocols[1:] {
		c, share := a.bindCase(protocol.Name, protocol), 0.8
		if strings.HasPrefix(protocol.Name, "SOAP") {
			share = 0.6
		}
		s.rateTarget(protocol.Name+" / Basic", atLeast(share), c, basic)
		c.baseline, others = basic, append(others, c)
	}
	s.rateTarget("arrays of 100 / Valkey pipelined 100 deep", atLeast(2), arrays, pipelined)

	store := s.startEtcd()
	shared := s.startAPI("store etcd "+store.url(), "")
	shared.service = shared.with(store.pids...)
	shared.begin(anyone)
	sharedSingle, sharedArrays := shared.bindCase("on etcd", harness.Basic), shared.arrayCase(" on etcd", arraySize)
	s.rateTarget("Bind and Release on etcd / etcd by gRPC", atLeast(1.5), sharedSingle, grpcLocks)
	s.rateTarget("arrays of 100 on etcd / etcd by gRPC", atLeast(10), sharedArrays, grpcLocks)

	return slices.Concat(
		against(grpcLocks, gatewayLocks, direct, served, respond, sharedSingle, sharedArrays, basic), others,
		against(pipelined, arrays), against(gatewayBeats, grpcBeats, checkIn))
}
