package command

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/admin"
)

// client calls the admin endpoint that a subcommand's flags name. Caddy's own
// client has no timeout, and hides the status of an error.
type client struct {
	cmd                      *cobra.Command
	address, config, adapter string
	timeout                  time.Duration
	// endpoint is the address that those flags lead to, once dial has found it.
	endpoint string
}

// newClient adds the flags that find Caddy and pick an application.
func newClient(cmd *cobra.Command, defaultApplication string) *client {
	c, flags := &client{cmd: cmd}, cmd.Flags()
	flags.String("application", "", "Use this application (default: "+defaultApplication+")")
	flags.StringVar(&c.address, "address", "", "Reach Caddy's admin endpoint at this address (default: CADDY_ADMIN, or localhost:2019)")
	flags.StringVarP(&c.config, "config", "c", "", "Read the admin endpoint's address from this config file")
	flags.StringVarP(&c.adapter, "adapter", "a", "", "Read --config with this adapter")
	flags.DurationVar(&c.timeout, "timeout", 15*time.Second, "Give up if Caddy is silent for this long")
	return c
}

// query passes on --application and these flags, where they were given.
func (c *client) query(flags ...string) url.Values {
	query := url.Values{}
	for _, name := range append(flags, "application") {
		if flag := c.cmd.Flag(name); flag.Changed {
			query.Set(name, flag.Value.String())
		}
	}
	return query
}

// signedQuery is query with the name of the OS user, for Caddy's log.
func (c *client) signedQuery(flags ...string) url.Values {
	query := c.query(flags...)
	if me, err := user.Current(); err == nil {
		if sudoer := os.Getenv("SUDO_USER"); sudoer != "" {
			query.Set("operator", sudoer+" as "+me.Username)
		} else {
			query.Set("operator", cmp.Or(me.Username, me.Uid))
		}
	}
	return query
}

// call is one request to a route.
type call struct {
	method, route string
	query         url.Values
	body          io.Reader
	// progress, if set, asks for interim replies and gets what they say.
	progress func(percent string)
}

// send returns the body of a successful reply.
func (c *client) send(ctx context.Context, call call) (io.ReadCloser, error) {
	conn, host, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequest(call.method, "http://"+host+admin.Prefix+call.route+"?"+call.query.Encode(), call.body)
	if err != nil {
		conn.Close()
		return nil, failf(exitBadInput, "the admin address %q: %w", c.endpoint, err)
	}
	if _, isUnix := conn.Conn.(*net.UnixConn); !isUnix {
		request.Header.Set("Origin", "http://"+host)
	}
	if call.progress != nil {
		request.Header.Set(admin.ProgressHeader, "1")
	}
	// A refusal can come before the upload ends, so the reply alone tells how it went.
	go request.Write(conn) //nolint:errcheck // As above.

	replies := bufio.NewReader(conn)
	for {
		response, err := http.ReadResponse(replies, request) //nolint:bodyclose // The connection is closed instead.
		switch {
		case err != nil:
			conn.Close()
			return nil, c.unreachable(ctx, err)
		case response.StatusCode == http.StatusProcessing && call.progress != nil:
			call.progress(response.Header.Get(admin.ProgressHeader))
		case response.StatusCode == http.StatusOK && response.Header.Get(admin.RouteHeader) == call.route:
			return &reply{response.Body, conn, func(err error) error { return c.unreachable(ctx, err) }}, nil
		default:
			defer conn.Close()
			return nil, c.refusal(response)
		}
	}
}

// receive sends a call, and decodes its reply.
func receive[T admin.Reply](ctx context.Context, c *client, call call) (result T, text []byte, err error) {
	body, err := c.send(ctx, call)
	if err != nil {
		return result, nil, err
	}
	defer body.Close()
	if text, err = io.ReadAll(body); err == nil {
		err = json.Unmarshal(text, &result)
	}
	return result, text, err
}

// findAddress returns the admin endpoint's address. It refuses a flag that would play no part.
func (c *client) findAddress() (string, error) {
	switch {
	case c.address != "" && c.config != "":
		return "", errors.New("give --address or --config, not both")
	case c.adapter != "" && c.config == "":
		return "", errors.New("--adapter needs --config")
	}
	return caddycmd.DetermineAdminAPIAddress(c.address, nil, c.config, c.adapter)
}

// dial also returns the Host that the endpoint expects.
func (c *client) dial(ctx context.Context) (conn *connection, host string, err error) {
	if c.timeout <= 0 {
		return nil, "", failf(exitBadInput, "--timeout must be more than 0")
	}
	if c.endpoint, err = c.findAddress(); err != nil {
		return nil, "", failf(exitBadInput, "%w", err)
	}
	address, err := caddy.ParseNetworkAddress(caddy.NewReplacer().ReplaceKnown(c.endpoint, ""))
	if err != nil || strings.Contains(c.endpoint, "://") || !address.IsUnixNetwork() && (address.StartPort == 0 || address.PortRangeSize() != 1) {
		return nil, "", failf(exitBadInput, "the admin address is %q: give host:port, or unix/ and a socket's path", c.endpoint)
	}
	target := address.JoinHostPort(0)
	host = target
	if address.IsUnixNetwork() {
		target, _, _ = strings.Cut(target, "|") // The socket's permissions may follow.
		host = "127.0.0.1"
	}
	dialed, err := (&net.Dialer{Timeout: c.timeout}).DialContext(ctx, address.Network, target)
	if err != nil {
		return nil, "", failf(exitUnreachable, "cannot reach Caddy's admin endpoint: %w; is Caddy running, or does it need --address or --config?", err)
	}
	context.AfterFunc(ctx, func() { dialed.Close() })
	return &connection{dialed, c.timeout}, host, nil
}

func (c *client) unreachable(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return failf(exitUnreachable, "%s was silent for %v: check that Caddy is working, or allow more time with --timeout", c.endpoint, c.timeout)
	}
	return failf(exitUnreachable, "no whole answer from %s: %w", c.endpoint, err)
}

func (c *client) refusal(response *http.Response) error {
	var refused caddy.APIError
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&refused) != nil || refused.Message == "" {
		return failf(exitUnreachable, "%s answered %s, but not as the admin endpoint of a Caddy with caddy-arcs", c.endpoint, response.Status)
	}
	return failf(exitCodeOfStatus[response.StatusCode], "%s", refused.Message)
}

// connection bounds each silence rather than the whole call, which may be long.
type connection struct {
	net.Conn
	timeout time.Duration
}

func (c *connection) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// reply is a body whose errors have an exit code.
type reply struct {
	body io.Reader
	io.Closer
	explain func(error) error
}

func (r *reply) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.explain(err)
	}
	return n, err
}
