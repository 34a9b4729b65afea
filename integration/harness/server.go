package harness

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/internal/testing/testproc"
)

// Site returns a Caddyfile site block on the server's own loopback port.
func Site(directives string) string {
	return ":{$PORT} {\nbind 127.0.0.1\n" + directives + "\n}\n"
}

// Global returns a Caddyfile global block with these options of the arcs app.
func Global(options string) string {
	return "{\narcs {\n" + options + "\n}\n}\n"
}

// Server is a Caddy with its own port, admin endpoint and data directory, which
// it keeps across restarts. Its config finds the port in the variable PORT.
type Server struct {
	Port string
	// Addr is the host and port, and URL the same with its scheme.
	Addr, URL string
	// AdminAddr is the host and port of the admin endpoint.
	AdminAddr string
	// Dir holds the config, the logs and the XDG directories.
	Dir string
	// Env is added to the environment of every command.
	Env []string
	// Program starts Caddy, in WorkDir. The default is Binary, in Dir.
	Program []string
	WorkDir string

	t          T
	client     *http.Client
	configFile string
	runs       []*testproc.Process
}

// New prepares a server without starting it. The config is a Caddyfile or JSON.
// At the end of the test the server is killed, and a data race or panic in its
// log fails the test.
func New(t T, config string) *Server {
	t.Helper()
	s := &Server{t: t, Port: FreePort(t), Dir: t.TempDir(), client: newClient(t)}
	s.Addr = testproc.Loopback(s.Port)
	s.URL = "http://" + s.Addr
	s.AdminAddr = testproc.Loopback(FreePort(t))
	s.WorkDir = s.Dir
	s.Env = []string{
		"PORT=" + s.Port,
		"CADDY_ADMIN=" + s.AdminAddr,
		"XDG_DATA_HOME=" + filepath.Join(s.Dir, "data"),
		"XDG_CONFIG_HOME=" + filepath.Join(s.Dir, "config"),
		"GORACE=atexit_sleep_ms=0",
	}
	s.Configure(config)
	t.Cleanup(s.checkLog)
	return s
}

// Start returns a running server.
func Start(t T, config string) *Server {
	t.Helper()
	s := New(t, config)
	s.Start()
	return s
}

// Configure sets the config for the next start.
func (s *Server) Configure(config string) {
	s.t.Helper()
	s.configFile = s.write(config)
}

// write saves a config under a name that tells Caddy its format.
func (s *Server) write(config string) string {
	s.t.Helper()
	pattern := "*.caddyfile"
	if strings.HasPrefix(strings.TrimLeft(config, "{ \t\r\n"), `"`) {
		pattern = "*.json"
	}
	file, err := os.CreateTemp(s.Dir, pattern)
	Check(s.t, err)
	defer file.Close()
	_, err = file.WriteString(config)
	Check(s.t, err)
	return file.Name()
}

// StoreDir is where the file store goes by default.
func (s *Server) StoreDir() string { return filepath.Join(s.Dir, "data", "caddy", "arcs") }

// Command prepares any program to run in the server's environment.
func (s *Server) Command(program string, args ...string) *exec.Cmd {
	cmd := Command(s.t, program, args...)
	cmd.Dir = s.WorkDir
	cmd.Env = append(cmd.Env, s.Env...)
	return cmd
}

func (s *Server) caddy(args ...string) *exec.Cmd {
	s.t.Helper()
	if s.Program == nil {
		s.Program = []string{Binary(s.t)}
	}
	cmd := s.Command(s.Program[0], s.Program[1:]...)
	cmd.Args = append(cmd.Args, args...)
	return cmd
}

// Run runs a caddy command, and returns its standard output. The error holds
// its log.
func (s *Server) Run(args ...string) (string, error) {
	s.t.Helper()
	var log strings.Builder
	cmd := s.caddy(args...)
	cmd.Stderr = &log
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("caddy %s: %w\n%s", args[0], err, &log)
	}
	return string(output), err
}

// Validate runs caddy validate on a config.
func (s *Server) Validate(config string) error {
	s.t.Helper()
	_, err := s.Run("validate", "--config", s.write(config))
	return err
}

// Adapt turns a Caddyfile into JSON.
func (s *Server) Adapt(caddyfile string) string {
	s.t.Helper()
	config, err := s.Run("adapt", "--config", s.write(caddyfile))
	Check(s.t, err)
	return config
}

// Reload runs caddy reload, even if the config is unchanged. Later starts use
// the config if it loaded.
func (s *Server) Reload(config string) error {
	s.t.Helper()
	file := s.write(config)
	if _, err := s.Run("reload", "--force", "--config", file); err != nil {
		return err
	}
	s.configFile = file
	s.awaitOldListeners()
	s.client.CloseIdleConnections()
	return nil
}

// Start starts the server, or starts it again, and waits until it serves.
func (s *Server) Start() {
	s.t.Helper()
	Check(s.t, s.TryStart())
}

// TryStart is Start for a server that may exit instead. The error holds its log.
func (s *Server) TryStart() error {
	s.t.Helper()
	os.Remove(s.pidFile())
	run, err := testproc.Start(s.caddy("run", "--config", s.configFile, "--pidfile", s.pidFile()), s.Dir)
	Check(s.t, err)
	s.runs = append(s.runs, run)
	s.t.Cleanup(s.Kill)
	Eventually(s.t, "Caddy serves or exits", func() bool {
		return !run.Running() || strings.Contains(outputOf(s.t, run), "serving initial configuration")
	})
	if !run.Running() {
		return fmt.Errorf("caddy run: %w\n%s", run.Err, outputOf(s.t, run))
	}
	return nil
}

// Stop runs caddy stop, and expects a clean exit.
func (s *Server) Stop() {
	s.t.Helper()
	s.client.CloseIdleConnections()
	_, err := s.Run("stop")
	Check(s.t, err)
	awaitExit(s.t, s.lastRun())
	Check(s.t, s.lastRun().Err)
}

// Kill is kill -9. It returns when the process is gone.
func (s *Server) Kill() {
	s.t.Helper()
	run := s.lastRun()
	if !run.Running() {
		return
	}
	if caddy, err := os.FindProcess(s.PID()); err == nil {
		_ = caddy.Kill() // It may have just exited; awaitExit decides.
	}
	awaitExit(s.t, run)
	s.client.CloseIdleConnections()
}

// PID identifies Caddy itself, which under go run is a child of Program.
func (s *Server) PID() int {
	text, _ := os.ReadFile(s.pidFile()) // Absent until Caddy has written it.
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return pid
	}
	return s.lastRun().Cmd.Process.Pid
}

func (s *Server) pidFile() string { return filepath.Join(s.Dir, "pid") }

func (s *Server) lastRun() *testproc.Process { return s.runs[len(s.runs)-1] }
