//go:build !linux

package file

// sync is F_FULLFSYNC on macOS and FlushFileBuffers on Windows.
func (f osFile) sync() error { return f.Sync() }
