package command

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/command/supervisor"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
	leases "github.com/caddy-arcs/caddy-arcs/protocol/client"
)

// These keep clear of the low codes that most commands use. The last three are a shell's.
const (
	exitRunUnreachable exitCode = 69
	exitRunNoSeat      exitCode = 75
	exitRunLost        exitCode = 76
	exitRunRefused     exitCode = 77
	exitRunCannotStart exitCode = 126
	exitRunNoCommand   exitCode = 127
	exitRunSignal      exitCode = 128
)

const (
	keyVariable  = "ARCS_API_KEY"
	watchdogName = "watchdog"
	// endTimeout bounds the last call. If it fails, the threshold frees the seat.
	endTimeout = 5 * time.Second
)

const runHelp = `This waits up to ten minutes for one of twenty licences, and holds it while
./solver runs:

  caddy arcs run --url http://localhost:8080/arcs/MyApp \
    --resource licence --capacity 20 --wait 10m -- ./solver

If the lease is lost, the command is stopped. Whatever the command leaves running
is also stopped before the lease is given up.

The command finds ARCS_FENCE, ARCS_SEAT and ARCS_SEATS in its environment. Those
of a second resource are ARCS_FENCE_2 and so on. If the application has an
api_key, put it in ` + keyVariable + `, which the command does not inherit.

The exit code is the command's own, or 128+n after signal n, or one of these:
  2    A flag or an argument is wrong.
  69   The server could not be reached.
  75   No seat came free.
  76   The lease was lost, so the command was stopped.
  77   The server refused the key, the application or the user's name.
  126  The command cannot start.
  127  The command does not exist.`

// leasedRun is what the flags of caddy arcs run ask for.
type leasedRun struct {
	config leases.Config
	needFlags
	wait time.Duration
}

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run --url <application-url> --resource <id> [flags] -- <command> [<argument>...]",
		Short: "Holds a lease while a command runs",
	}
	var r leasedRun
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&r.config.URL, "url", "", "Call the application at this URL")
	r.define(flags)
	flags.DurationVar(&r.wait, "wait", 0, "Wait this long for a seat")
	flags.StringVar(&r.config.User, "user", "", "Hold the lease under this name (default: the host's name and a random part)")
	flags.DurationVar(&r.config.Threshold, "threshold", leases.DefaultThreshold, "Let others have the seat if this process is silent for this long")
	define(cmd, r.check, func(args []string) error {
		code, err := r.run(cmd, args)
		if err == nil && code != 0 {
			// Caddy has no way to exit with 1 and print nothing.
			os.Exit(int(code))
		}
		return err
	})
	cmd.Long = runHelp
	return cmd
}

// watchdogCommand is the second process of a run, which only run itself starts.
func watchdogCommand() *cobra.Command {
	cmd := &cobra.Command{Use: watchdogName + " <fd>", Short: "Is started by caddy arcs run, to watch its command", Hidden: true}
	return define(cmd, cobra.ExactArgs(1), func(args []string) error {
		fd, err := strconv.ParseUint(args[0], 10, 31)
		if err != nil {
			return misused(cmd, err)
		}
		return supervisor.Watchdog(int(fd))
	})
}

func (r *leasedRun) check(_ *cobra.Command, args []string) error {
	switch {
	case r.config.URL == "" || r.needs[0].Resource == "":
		return errors.New("--url and --resource are required")
	case len(args) == 0:
		return errors.New("name a command after --")
	case r.wait < 0:
		return errors.New("--wait is negative")
	case r.config.Threshold < time.Second:
		return errors.New("--threshold must be at least 1s")
	}
	return r.needFlags.check()
}

func (r *leasedRun) run(cmd *cobra.Command, args []string) (exitCode, error) {
	// A mistyped command should not queue for a seat first.
	if _, err := exec.LookPath(args[0]); err != nil {
		return 0, jobFailure(supervisor.NewStartError(err))
	}
	r.config.Key = os.Getenv(keyVariable)
	os.Unsetenv(keyVariable)

	runner, err := supervisor.New("arcs", watchdogName)
	if err != nil {
		return 0, failure{err, exitRunCannotStart}
	}
	defer runner.Close()

	signals := make(chan os.Signal, 16)
	signal.Notify(signals, supervisor.EndingSignals()...)
	ctx, stop := signal.NotifyContext(cmd.Context(), supervisor.EndingSignals()...)
	defer stop()

	var held *leases.Group
	session, err := r.begin(ctx, cmd)
	if err == nil {
		defer endSession(cmd, session)
		held, err = session.AcquireAll(ctx, r.wait, r.needs...)
	}
	if ctx.Err() != nil {
		number, _ := (<-signals).(syscall.Signal)
		return exitRunSignal + exitCode(number), nil
	}
	if err == nil {
		err = held.Err()
	}
	if err != nil {
		return 0, leaseFailure(err)
	}

	env := withLeases(os.Environ(), held.Leases)
	outcome, err := runner.Run(supervisor.Job{Args: args, Env: env, Leases: held, Threshold: r.config.Threshold, Signals: signals})
	if len(outcome.Survivors) > 0 {
		cmd.PrintErrln("Warning: these processes of the command could not be stopped, and may run beside the next holder:", outcome.Survivors)
	}
	if err != nil {
		return 0, jobFailure(err)
	}
	return exitCode(outcome.Code), nil
}

func (r *leasedRun) begin(ctx context.Context, cmd *cobra.Command) (*leases.Session, error) {
	if r.config.User != "" {
		return beginNamed(ctx, cmd, r.config)
	}
	host, _ := os.Hostname() // The random part alone makes the name unique.
	r.config.User = cmp.Or(host, "run") + "-" + rand.Text()[:12]
	return leases.Begin(ctx, r.config)
}

func endSession(cmd *cobra.Command, session *leases.Session) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), endTimeout, leases.ErrUnreachable)
	defer cancel()
	if err := session.End(ctx); err != nil {
		cmd.PrintErrln("Warning: the session could not be ended, so its seat is free only after the threshold:", manage.Visible(err.Error()))
	}
}

func jobFailure(err error) error {
	start, neverRan := errors.AsType[*supervisor.StartError](err)
	switch {
	case neverRan && start.NotFound:
		return failure{err, exitRunNoCommand}
	case neverRan:
		return failure{err, exitRunCannotStart}
	case errors.Is(err, supervisor.ErrWatchdogDied):
		return failure{err, exitRunSignal + exitCode(syscall.SIGKILL)}
	}
	return leaseFailure(err)
}

func leaseFailure(err error) error {
	status, answered := errors.AsType[*leases.StatusError](err)
	switch {
	case errors.Is(err, leases.ErrFull):
		return failure{err, exitRunNoSeat}
	case errors.Is(err, leases.ErrLost), errors.Is(err, leases.ErrUnconfirmed):
		return failure{err, exitRunLost}
	case errors.Is(err, leases.ErrConfig), answered && status.Status == http.StatusBadRequest:
		return failure{err, exitBadInput}
	case answered && status.Status == http.StatusUnauthorized:
		return failf(exitRunRefused, "%w (the key goes in %s)", err, keyVariable)
	case errors.Is(err, leases.ErrUserTaken):
		return failf(exitRunRefused, "%w: if that run was killed, its name is free again once its threshold has passed; leave out --user to give each run a name of its own", err)
	case answered && !errors.Is(err, leases.ErrUnreachable):
		return failure{err, exitRunRefused}
	}
	return failure{err, exitRunUnreachable}
}
