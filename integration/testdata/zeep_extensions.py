"""Calls the extras and the event methods through the WSDL.

Usage: zeep_extensions.py <application URL> <callback URL>
"""
import sys

import zeep


def expect(got, want):
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


address, callback = sys.argv[1:]
client = zeep.Client(address + "?wsdl=extras")
arcs = client.service

expect(arcs.Begin("ann", Token="secret"), 1)
expect(arcs.CheckIn("ann"), -2)
with client.settings(raw_response=True):
    fence = int(arcs.Bind("ann", "doc", Wait=5, Token="secret").headers["Arcs-Fence"])
expect(arcs.Release("ann", "doc", Fence=fence + 1, Token="secret"), 0)
expect(arcs.Release("ann", "doc", Fence=fence, Token="secret"), 1)

arcs = zeep.Client(address + "?wsdl").service
expect(arcs.Subscribe("brief", 'type == "evicted"', callback, 600), 1)
expect(arcs.Subscribe("lasting", Callback=callback), 1)
brief, lasting = arcs.Subscriptions().Subscriptions.Subscription
expect((brief.SubscriptionID, brief.Filter, brief.Callback, brief.Backlog, brief.Declared),
       ("brief", 'type == "evicted"', callback, 0, False))
expect((brief.ExpiryTimestamp is None, lasting.ExpiryTimestamp is None), (False, True))
expect(arcs.Publish('{"from": "zeep", "n": 1}', "first"), 1)
expect(arcs.Unsubscribe("brief"), 1)
expect(arcs.Unsubscribe("brief"), 0)
try:
    arcs.Subscribe("bad", "type ==", callback)
except zeep.exceptions.Fault as fault:
    expect("column" in fault.message, True)
else:
    raise AssertionError("a bad filter was accepted")
