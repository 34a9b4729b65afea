package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

// choosePlatforms pairs two comma-separated lists. It checks every pair now,
// since a mistake would otherwise show after minutes of building.
func choosePlatforms(systems, architectures string) ([]platform, error) {
	known, err := exec.Command("go", "tool", "dist", "list").Output()
	if err != nil {
		return nil, fmt.Errorf("go tool dist list: %w", err)
	}
	var platforms []platform
	for system := range strings.SplitSeq(systems, ",") {
		for architecture := range strings.SplitSeq(architectures, ",") {
			p := platform{strings.TrimSpace(system), strings.TrimSpace(architecture)}
			if !slices.Contains(strings.Fields(string(known)), p.String()) {
				return nil, fmt.Errorf("unknown platform %q: see go tool dist list, where macOS is darwin", p)
			}
			if !slices.Contains(platforms, p) {
				platforms = append(platforms, p)
			}
		}
	}
	return platforms, nil
}

// build compiles ./xcaddy as xcaddy itself would, so that the two share Go's cache.
func (p platform) build(quick bool) (file, error) {
	dir, err := os.MkdirTemp("", "caddy-arcs-release-")
	if err != nil {
		return file{}, err
	}
	defer os.RemoveAll(dir)
	binary := file{name: "caddy", mode: 0o755}
	if p.os == "windows" {
		binary.name += ".exe"
	}
	output := filepath.Join(dir, binary.name)
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-tags=nobadger,nomysql,nopgx", "-o", output)
	cmd.Env = append(os.Environ(), "GOOS="+p.os, "GOARCH="+p.arch)
	if !quick {
		cmd.Args, cmd.Env = append(cmd.Args, "-trimpath"), append(cmd.Env, "CGO_ENABLED=0")
	}
	cmd.Args, cmd.Stderr = append(cmd.Args, "./xcaddy"), os.Stderr
	if err := cmd.Run(); err != nil {
		return file{}, err
	}
	binary.content, err = os.ReadFile(output)
	return binary, err
}
