// Package source holds the tests that read the project's code without running it.
package source
