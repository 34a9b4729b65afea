"""Asks, saves and works a job through the plain WSDL.

Usage: zeep_handover.py <WSDL URL>
"""
import sys
from concurrent.futures import ThreadPoolExecutor

import zeep

TEXT = " é😀 <&>\r\n\tend "


def expect(got, want):
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


arcs, asker = (zeep.Client(sys.argv[1]).service for _ in range(2))
expect((arcs.Begin("ann"), arcs.Begin("ben")), (1, 1))

expect(arcs.Requests("nobody").Success, -1)
with ThreadPoolExecutor() as pool:
    asked = pool.submit(asker.Ask, "ann", "ben", TEXT, 100)
    (request,) = arcs.Requests("ben", Wait=100).Requests.Request
    expect((request.FromUserID, request.Text), ("ann", TEXT))
    expect(arcs.Reply("ben", request.RequestID, TEXT), 1)
    expect((asked.result().Success, asked.result().Reply), (1, TEXT))

expect(arcs.Progress("j").Success, 0)
expect(arcs.Submit("j", 2, Chunks='[{"Location": "a", "Size": 5000000000}]', Requires="sum", Attempts=1), 1)
chunk = arcs.Claim("ann", "j")
expect((chunk.ResourceID, chunk.ChunkID, chunk.Location, chunk.Size, chunk.State), ("j/0", 0, "a", 5000000000, None))
expect(arcs.Save("ann", "j/0", TEXT, "half"), 1)
loaded = arcs.Load("ann", "j/0")
expect((loaded.LastSavepoint, loaded.State), ("half", TEXT))
expect(arcs.Finish("ann", "j/0", "close", Outputs='{"sum": "<7>"}').Success, 1)
expect(arcs.Finish("ben", arcs.Claim("ben", "j", 1).ResourceID, "fail", Error=TEXT, Code=28).Success, 1)
progress = arcs.Progress("j")
closed, failed = progress.Chunks.Chunk
expect((progress.Closed, progress.Next, closed.Outputs, failed.Error, failed.Code), (1, None, '{"sum":"<7>"}', TEXT, 28))
expect(arcs.Discard("j"), 1)
