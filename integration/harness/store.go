package harness

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

// ReadStore returns the contents of the store's files, by path.
func ReadStore(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(path)
		}
		return err
	}))
	if len(files) == 0 {
		t.Fatalf("no store in %s", dir)
	}
	return files
}

// ExpectSameStore requires the store's files to be as ReadStore found them.
func ExpectSameStore(t *testing.T, dir string, before map[string][]byte) {
	t.Helper()
	if !maps.EqualFunc(before, ReadStore(t, dir), bytes.Equal) {
		t.Errorf("the files in %s changed", dir)
	}
}
