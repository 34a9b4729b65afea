// Package integration tests the built binary from outside, as its users meet it.
package integration
