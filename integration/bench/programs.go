package main

import (
	"debug/buildinfo"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// peersDirectory is searched after the PATH.
const peersDirectory = "/opt/caddy-arcs-peers"

// peer is a program that has to be installed.
type peer struct{ name, howToGet string }

var (
	valkeyPeer  = peer{"valkey-server", "run `micromamba create -p " + peersDirectory + " -c conda-forge valkey-server`"}
	haproxyPeer = peer{"haproxy", "install the system's haproxy package, or unpack its program into " + peersDirectory + "/bin"}
)

// path is empty if the peer is missing.
func (p peer) path() string {
	for _, name := range []string{p.name, filepath.Join(peersDirectory, "bin", p.name)} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// findPrograms builds the peers module, looks for the other peers, and prints all their versions.
func (s *session) findPrograms(build bool) {
	root := harness.Root(s)
	s.programs = filepath.Join(root, "bin", "bench")
	if build {
		s.Logf("building into %s", s.programs)
		// Without the commit and debug information, linking is rarer and quicker.
		cmd := harness.Command(s, "go", "build", "-buildvcs=false", "-ldflags=-w", "-o", s.programs+string(filepath.Separator), "./...")
		cmd.Dir, cmd.Stderr = filepath.Join(root, "integration", "bench", "peers"), os.Stderr
		harness.Check(s, cmd.Run())
	}
	shown := []string{"github.com/caddyserver/caddy/v2", "github.com/mholt/caddy-ratelimit", "go.etcd.io/etcd/server/v3", "github.com/valkey-io/valkey-go"}
	for _, program := range []string{"caddy", "etcd", "seats"} {
		info, err := buildinfo.ReadFile(s.built(program))
		harness.Check(s, err)
		for _, module := range info.Deps {
			if slices.Contains(shown, module.Path) {
				fmt.Println(module.Path, module.Version)
			}
		}
	}
	for _, p := range []peer{valkeyPeer, haproxyPeer} {
		if p.path() == "" {
			s.missing(fmt.Sprintf("needs %s: %s", p.name, p.howToGet))
			continue
		}
		version, err := exec.Command(p.path(), "-v").Output()
		harness.Check(s, err)
		fmt.Println(strings.Join(strings.Fields(string(version))[:3], " "))
	}
}

func (s *session) missing(message string) {
	if os.Getenv("CI") == "true" {
		s.Fatalf("%s", message)
	}
	s.Logf("%s. Its cases are left out.", message)
}

func (s *session) built(program string) string {
	path, err := exec.LookPath(filepath.Join(s.programs, program))
	harness.Check(s, err)
	return path
}

// daemon is a running peer, which keeps its address and files across restarts.
type daemon struct {
	service
	dir     string
	command []string
	cmd     *exec.Cmd
	exited  chan struct{}
}

func (s *session) freeAddress() string { return net.JoinHostPort("127.0.0.1", harness.FreePort(s)) }

func (s *session) newDaemon() *daemon {
	return &daemon{service: service{session: s, addr: s.freeAddress()}, dir: s.TempDir()}
}

// run starts the daemon for the first time.
func (d *daemon) run(command ...string) {
	d.command = command
	d.start()
}

// start returns once the daemon listens.
func (d *daemon) start() {
	s := d.session
	log, err := os.CreateTemp(d.dir, "*.log")
	harness.Check(s, err)
	defer log.Close()
	cmd, exited := harness.Command(s, d.command[0], d.command[1:]...), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr = d.dir, log, log
	// The user's settings for another etcd must not reach this one.
	cmd.Env = slices.DeleteFunc(cmd.Env, func(setting string) bool { return strings.HasPrefix(setting, "ETCD") })
	harness.Check(s, cmd.Start())
	d.cmd, d.exited, d.pids = cmd, exited, []int{cmd.Process.Pid}
	s.Cleanup(d.kill)
	go func() {
		_ = cmd.Wait() // It only ever ends by a signal or a fault.
		close(exited)
	}()
	harness.Eventually(s, d.command[0]+" listens", func() bool {
		select {
		case <-exited:
			output, _ := os.ReadFile(log.Name())
			s.Fatalf("%s exited:\n%s", cmd, output)
		default:
		}
		conn, err := net.Dial("tcp", d.addr)
		return err == nil && conn.Close() == nil
	})
}

// kill is kill -9.
func (d *daemon) kill() {
	_ = d.cmd.Process.Kill() // It may be gone already.
	<-d.exited
}
