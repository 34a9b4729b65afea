package main

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestPairsEachSystemWithEachArchitecture(t *testing.T) {
	platforms, err := choosePlatforms("linux, darwin,linux", "amd64,arm64")
	if got, want := fmt.Sprint(platforms), "[linux/amd64 linux/arm64 darwin/amd64 darwin/arm64]"; err != nil || got != want {
		t.Fatalf("got %s, %v; want %s", got, err, want)
	}
}

func TestMistakesWriteNothing(t *testing.T) {
	for want, o := range map[string]options{
		`unknown platform "macos/amd64"`: {systems: "linux,macos", architectures: "amd64", version: "v1"},
		`unknown platform "linux/"`:      {systems: "linux", version: "v1"},
		`version "a/b"`:                  {systems: "linux", architectures: "amd64", version: "a/b"},
		"root of the checkout":           {systems: "linux", architectures: "amd64", version: "v1"},
	} {
		o.out = filepath.Join(t.TempDir(), "dist")
		if err := release(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
		if _, err := os.Stat(o.out); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: the output directory was made", want)
		}
	}
}

func TestWindowsGetsAZipOfTheDocuments(t *testing.T) {
	shipped := []string{"LICENSE", "README.md", "CHANGELOG.md", "Caddyfile.example", "deploy/Caddyfile", "docs/recipes/gitea.md"}
	checkout := fstest.MapFS{"go.mod": {}}
	for _, name := range shipped {
		checkout[name] = &fstest.MapFile{Data: []byte("text of " + name)}
	}
	documents, err := readDocuments(checkout)
	if err != nil {
		t.Fatal(err)
	}
	out := t.TempDir()
	if _, err := writeArchive(out, "v1", platform{"windows", "arm64"}, documents); err != nil {
		t.Fatal(err)
	}
	archive, err := zip.OpenReader(filepath.Join(out, "caddy-arcs_v1_windows_arm64.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	if len(archive.File) != len(shipped) {
		t.Errorf("got %d files, want %d", len(archive.File), len(shipped))
	}
	for _, name := range shipped {
		if text, err := fs.ReadFile(archive, "caddy-arcs_v1_windows_arm64/"+name); err != nil || string(text) != "text of "+name {
			t.Errorf("%s: got %q, %v", name, text, err)
		}
	}
}
