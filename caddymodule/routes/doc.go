// Package routes holds all the code that reads Caddy's routes. Caddy shows a
// handler only the request and the next handler, but a gate also has to know
// what ran before it and what would run after it. The package never changes the
// routes, and knows nothing of leases: to it, a [Gate] is a handler that either
// passes a request on as it is, or refuses it.
//
// # While a config loads
//
// A handler calls [Checker.Check] in Provision. That fails the load if a gate
// stands where it cannot do its job, or if a [Reader] would believe a value
// before the login has set it, or read one that nothing sets (sources.go). To learn whether a rewrite takes requests past a
// gate's block, it makes up requests for that block (sample.go), puts them through
// Caddy's own rewrites (trial.go), and sees where they end (blocks.go).
//
// # While a request is served
//
// A handler keeps the [Position] that [Locate] gives it, and asks it about each
// request. A gate goes through the questions in this order:
//
//   - [Position.Match]: is the request one that my matchers describe? Caddy runs
//     rewrite, uri, method and try_files before gates, so the answer also goes by
//     what the request looked like before those.
//   - [Position.EndsUngated]: is it on its way to an [Ungated] handler?
//   - [Position.Follow]: which gates would it meet after me? This is for a request
//     that must be answered by one of them, and must never get to the app.
//   - [Position.LaterGates] and [Position.Reaches]: the same question, for a
//     request that does go on, and so must not be changed by the asking.
//   - [Position.ForgedHeader]: did the client supply a header that I would take
//     for the login's?
//   - [Position.AsMatched] and [Position.Variables]: what were its path and query
//     when my matchers matched, and which variables may hold a copy of them?
//
// The routes are read as a tree (tree.go), in which each handler is one of a few
// kinds (kinds.go). A handler that is not known, such as a plugin's, is assumed
// to serve the app, which is the safe answer to each question.
package routes
