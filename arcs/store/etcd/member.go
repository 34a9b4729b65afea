package etcd

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
)

// refusalMemory spares etcd from hashing a wrong password many times a second.
const refusalMemory = 2 * time.Second

// flowWindow is how much etcd may send ahead, which is a page of the log.
const flowWindow = 4 << 20

// member signs in by itself. Given the password, the client would connect when
// it is made, and after etcd 3.4 restarts it would never get a new token.
type member struct {
	endpoint, username, password string

	client  *clientv3.Client
	session atomic.Pointer[session]
}

// session is the outcome of signing in. It has no token if etcd needs none.
type session struct {
	token   string
	refusal error
	began   time.Time
}

func newMember(config Config, endpoint string) (*member, error) {
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{endpoint},
		TLS:       config.TLS,
		Logger:    zap.NewNop(),
		// gRPC allows no less. It replaces a connection that has gone silent.
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: 3 * time.Second,
		// This counts the first try. Others are better spent on another member.
		MaxUnaryRetries: 1,
		DialOptions: []grpc.DialOption{
			grpc.WithChainUnaryInterceptor(failFast),
			// To size its windows, gRPC would follow almost every answer with a ping.
			grpc.WithStaticStreamWindowSize(flowWindow),
			grpc.WithStaticConnWindowSize(flowWindow),
			// By default, a member that was down for long is left alone for two minutes.
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
				MinConnectTimeout: 5 * time.Second,
			}),
		},
	})
	if err != nil {
		return nil, err
	}
	m := &member{endpoint: endpoint, username: config.Username, password: config.Password, client: client}
	if m.username != "" {
		go m.endSessionsWithConnection()
	}
	return m, nil
}

// endSessionsWithConnection runs until the client is closed. The member that we
// connect to next may have been restored, and would hang on a later token.
func (m *member) endSessionsWithConnection() {
	connection := m.client.ActiveConnection()
	for state := connection.GetState(); connection.WaitForStateChange(m.client.Ctx(), state); state = connection.GetState() {
		if state == connectivity.Ready {
			m.session.Store(nil)
		}
	}
}

// failFast has a request report why there is no connection, where the client
// would wait for one until its deadline.
func failFast(ctx context.Context, method string, request, response any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return invoke(ctx, method, request, response, conn, append(options, grpc.WaitForReady(false))...)
}

// use runs a request as the user, and once more if the token has expired.
func (m *member) use(ctx context.Context, request func(context.Context, *clientv3.Client) error) error {
	if m.username == "" {
		return request(ctx, m.client)
	}
	err := m.useSession(ctx, request)
	if needsNewToken(err) {
		err = m.useSession(ctx, request)
	}
	return err
}

func (m *member) useSession(ctx context.Context, request func(context.Context, *clientv3.Client) error) error {
	s, err := m.signIn(ctx)
	if err != nil {
		return err
	}
	if s.token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, s.token)
	}
	err = request(ctx, m.client)
	// Behind a proxy the connection can outlast a restore, and only the silence tells.
	if needsNewToken(err) || isUnanswered(err) {
		m.session.CompareAndSwap(s, nil)
	}
	return err
}

func (m *member) signIn(ctx context.Context) (*session, error) {
	if s := m.session.Load(); s != nil && (s.refusal == nil || time.Since(s.began) < refusalMemory) {
		return s, s.refusal
	}
	s := &session{began: time.Now()}
	switch response, err := m.client.Authenticate(ctx, m.username, m.password); {
	case err == nil:
		s.token = response.Token
	case errors.Is(err, rpctypes.ErrAuthFailed):
		s.refusal = err
	case !errors.Is(err, rpctypes.ErrAuthNotEnabled):
		return nil, err
	}
	m.session.Store(s)
	return s, s.refusal
}

// isUnanswered is false for a member that is merely overloaded, which signing in
// again would only load more.
func isUnanswered(err error) bool {
	if answer, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		return answer.Code() == codes.Unavailable || answer.Code() == codes.DeadlineExceeded
	}
	return err != nil && !errors.Is(err, context.Canceled)
}

func needsNewToken(err error) bool {
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}
