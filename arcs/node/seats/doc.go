// Package seats tracks what happens on a gate's seats at this node: the requests in flight,
// the renewals that they call for, the seats that are being given up, and those who wait.
// It decides nothing that the lease rules decide, and does not know how the log is written.
//
// A gate describes each request as an Enter command, and calls [Tracker.Enter] with a new
// [Request]. If the [Outlook] is Holding, the request may go to the app, and the gate calls
// [Request.Leave] when it has ended. If the seat is lost meanwhile, the request is cut.
// Someone who is refused waits with [Tracker.Await].
//
// Writing every request to the log would be far too slow. So one renewal covers a window, a
// 25th of the threshold. A request inside the window only touches the tracked seat, under that
// seat's own lock. When the window ends, requests that are still running open the next one.
// Otherwise the tracker forgets the seat, and the user's next request asks the rules again.
//
// A seat that the user gives up is freed only when the user's requests have ended, on every
// node, so that the app never works for two holders at once. That is called a departure.
//
// The engine's lock is always taken before a seat's. A function with an engine.Tx has the former.
package seats
