// Package delivery takes events to subscribers: in order, at least once, and from one node at a
// time. It reads the committed journal, so no call waits for it.
//
// Make a [Service] with [New], and give it each config with [Service.Configure]. Each application
// has a courier, which asks for the right to deliver. While it has that right, which is called a
// term, it sorts the journal's events into a mailbox for each subscription, and a goroutine posts
// what each mailbox holds.
package delivery

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
)

// closeTimeout is how long a silent store may delay Close.
const closeTimeout = 2 * time.Second

// Application is what a config says of one application's deliveries.
type Application struct {
	ID string
	// Signer may be nil if there is no URL to post to.
	Signer *standardwebhooks.Webhook
	// Judge checks a URL that a caller gave. It returns the URL to post to, or says why that is not
	// allowed.
	Judge    func(callback string) (string, error)
	Webhooks []Webhook
	// Failed hears of the first failure of each message.
	Failed func(subscription string, err error)
}

// Webhook is a subscription that the config declares.
type Webhook struct {
	ID, Filter string
	// Label is stored and shown in place of URL, which may hold a secret.
	Label, URL string
	// Handle, if set, takes each filter.Message and filter.Missed in place of URL.
	Handle func(Parcel) error
	// Body, if set, gives what to post in place of the event. That is not signed, since it is for a chat service.
	Body func(Parcel) ([]byte, error)
}

// Parcel holds either an event or a notice.
type Parcel struct {
	Event  *filter.Message
	Missed *filter.Missed
}

// Service delivers for one engine, through any number of configs.
type Service struct {
	leases *node.Node
	poster *poster
	pacer  filter.Pacer

	mu       sync.Mutex
	couriers map[string]*courier
	closed   bool
	running  sync.WaitGroup
}

// New returns a Service that does nothing until it is configured.
func New(leases *node.Node) *Service {
	return &Service{leases: leases, poster: newPoster(), couriers: map[string]*courier{}}
}

// Configure makes these the applications to deliver for, without interrupting
// deliveries. It returns a channel for each, which is closed after the first
// attempt to store its webhooks.
func (s *Service) Configure(applications []Application) (attempted []<-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	former := s.couriers
	s.couriers = map[string]*courier{}
	for _, application := range applications {
		next := &settings{Application: application, attempted: make(chan struct{})}
		attempted = append(attempted, next.attempted)
		c := former[application.ID]
		if c == nil {
			c = s.startCourier(next)
		}
		c.configure(next)
		s.couriers[application.ID] = c
		delete(former, application.ID)
	}
	for _, c := range former {
		c.stop()
	}
	return attempted
}

func (s *Service) startCourier(first *settings) *courier {
	ctx, stop := context.WithCancel(context.Background())
	c := &courier{Service: s, application: first.ID, stop: stop, configured: make(chan struct{}, 1)}
	c.settings.Store(first)
	s.running.Go(func() { c.run(ctx) })
	return c
}

// Close ends deliveries and records their progress. Call it before the engine's.
func (s *Service) Close() {
	s.mu.Lock()
	s.closed = true
	for _, c := range s.couriers {
		c.stop()
	}
	s.mu.Unlock()
	stopped := make(chan struct{})
	go func() {
		s.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(closeTimeout):
	}
	s.poster.client.CloseIdleConnections()
}

type settings struct {
	Application
	attempted chan struct{}
	attempt   sync.Once
}

// courier delivers for one application.
type courier struct {
	*Service
	application string
	settings    atomic.Pointer[settings]
	configured  chan struct{}
	stop        context.CancelFunc

	// Only run uses these. declared has the webhooks that have been stored since the epoch last
	// changed.
	declared *settings
	epoch    epoch
	term     *term
}

func (c *courier) configure(next *settings) {
	c.settings.Store(next)
	select {
	case c.configured <- struct{}{}:
	default:
	}
}
