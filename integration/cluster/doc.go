// Package cluster tests three built binaries on real etcd and PostgreSQL servers.
//
// The tests need the build tag ci, since they take minutes and a Caddy of their
// own, and signals that only Unix has. They are left out under the race
// detector, whose cost would be that of a dozen processes on a few cores; the
// engine's and the stores' own tests run under it.
package cluster
