// Command release builds Caddy with caddy-arcs for several platforms, and writes
// an archive for each and a list of their checksums. Run it in the checkout's root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

type options struct {
	systems, architectures string
	version, out           string
	quick                  bool
}

func main() {
	var o options
	flag.StringVar(&o.systems, "os", "linux,darwin,windows", "operating `systems`, as GOOS names them")
	flag.StringVar(&o.architectures, "arch", "amd64,arm64", "`architectures`, as GOARCH names them")
	flag.StringVar(&o.version, "version", "", "the `version` in the archives' names (default from git describe)")
	flag.StringVar(&o.out, "out", "dist", "the `directory` to write to")
	flag.BoolVar(&o.quick, "quick", false, "for a trial: reuse what go build has compiled, with its cgo setting and source paths")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatalf("release: unexpected argument %q", flag.Arg(0))
	}
	if err := release(o); err != nil {
		log.Fatalf("release: %v", err)
	}
}

func release(o options) error {
	platforms, err := choosePlatforms(o.systems, o.architectures)
	if err != nil {
		return err
	}
	version, err := chooseVersion(o.version)
	if err != nil {
		return err
	}
	documents, err := readDocuments(os.DirFS("."))
	if err != nil {
		return fmt.Errorf("run this in the root of the checkout: %w", err)
	}
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	var checksums strings.Builder
	for _, p := range platforms {
		log.Printf("building for %s", p)
		binary, err := p.build(o.quick)
		if err != nil {
			return fmt.Errorf("building for %s: %w", p, err)
		}
		line, err := writeArchive(o.out, version, p, append([]file{binary}, documents...))
		if err != nil {
			return err
		}
		checksums.WriteString(line)
	}
	fmt.Print(checksums.String())
	return os.WriteFile(filepath.Join(o.out, "SHA256SUMS"), []byte(checksums.String()), 0o644)
}

var plainVersion = regexp.MustCompile(`^[\w.+-]+$`)

func chooseVersion(version string) (string, error) {
	if version == "" {
		described, err := exec.Command("git", "describe", "--tags", "--always", "--dirty").Output()
		if err != nil {
			return "", errors.New("git cannot describe this checkout: name the version with -version")
		}
		version = strings.TrimSpace(string(described))
	}
	if !plainVersion.MatchString(version) {
		return "", fmt.Errorf("version %q cannot be part of a file name: give -version letters, digits and . _ + -", version)
	}
	return version, nil
}
