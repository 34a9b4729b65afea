package browser

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// Tab is one person's tab. Its methods stop the test at an error, and wait no
// longer than harness.Patience.
type Tab struct {
	// Context is for chromedp calls that Tab has no method for.
	Context context.Context
	// Close closes the tab.
	Close func()

	t        h.T
	mu       sync.Mutex
	requests []Request
	faults   []string
}

// Request is a request that a tab made.
type Request struct {
	Method, URL string
	// Navigation is true for a page, and false for what a page fetches.
	Navigation bool
}

func openTab(parent context.Context, t h.T, options ...chromedp.ContextOption) *Tab {
	t.Helper()
	tab := &Tab{t: t}
	tab.Context, tab.Close = chromedp.NewContext(parent, append(options, chromedp.WithListener(tab.record))...)
	t.Cleanup(tab.Close)
	// A tab lives as long as the context of its first call, so this has no deadline.
	h.Check(t, chromedp.Do(tab.Context))
	return tab
}

func (tab *Tab) record(event any) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		tab.requests = append(tab.requests, Request{event.Request.Method, event.Request.URL, event.Type == network.ResourceTypeDocument})
	case *runtime.EventExceptionThrown:
		tab.faults = append(tab.faults, (&chromedp.ExceptionError{ExceptionDetails: event.ExceptionDetails}).Error())
	case *log.EventEntryAdded:
		if event.Entry.Source == "security" {
			tab.faults = append(tab.faults, event.Entry.Text)
		}
	}
}

// Requests lists the tab's requests so far.
func (tab *Tab) Requests() []Request {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.requests)
}

// Faults lists uncaught exceptions and breaches of a content security policy.
func (tab *Tab) Faults() []string {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.faults)
}

// Try runs an action, and returns its result.
func Try[T any](tab *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(tab.Context, h.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Run is Try for an action that must succeed.
func Run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	result, err := Try(tab, action)
	h.Check(tab.t, err)
	return result
}

// Eval returns the value of a JavaScript expression, or of its promise.
func Eval[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	return Run(tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Call sends a DevTools command.
func Call[P, R any](tab *Tab, command cdp.Command[P, R], params P) R {
	tab.t.Helper()
	return Run(tab, func(ctx context.Context, _ *chromedp.Target) (R, error) { return chromedp.Call(ctx, command, params) })
}

// Do runs actions in order.
func (tab *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	Run(tab, chromedp.Steps(steps...))
}

// SetHeader adds this header, in place of any set before, to the tab's requests.
func (tab *Tab) SetHeader(name, value string) {
	tab.t.Helper()
	Call(tab, network.SetExtraHTTPHeaders, network.SetExtraHTTPHeadersParams{Headers: network.Headers{name: value}})
}

// Open loads a page, whatever its status.
func (tab *Tab) Open(url string) {
	tab.t.Helper()
	tab.Do(chromedp.Navigate(url))
}

// Click clicks the element that a CSS selector finds, once it is visible.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	tab.Do(chromedp.Click(chromedp.CSS(selector)))
}

// Type types into the element that a CSS selector finds.
func (tab *Tab) Type(selector, text string) {
	tab.t.Helper()
	tab.Do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// Text returns the page's visible text, or nothing between two pages.
func (tab *Tab) Text() string {
	text, _ := Try(tab, chromedp.Evaluate[string]("document.body.innerText")) // A navigation interrupts it.
	return text
}

// Await waits, across navigations, until a JavaScript expression is truthy.
func (tab *Tab) Await(expression string) {
	tab.t.Helper()
	tab.await(expression, func() bool { return tab.Is(expression) })
}

// AwaitText waits, across navigations, until the page shows some text.
func (tab *Tab) AwaitText(text string) {
	tab.t.Helper()
	tab.await("the text "+text, func() bool { return strings.Contains(tab.Text(), text) })
}

func (tab *Tab) await(what string, done func() bool) {
	tab.t.Helper()
	for deadline := time.Now().Add(h.Patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			tab.t.Fatalf("gave up waiting for %s\nthe page shows: %.2000s\nfaults: %q", what, tab.Text(), tab.Faults())
		}
	}
}

// Screenshot saves the whole page as a PNG file.
func (tab *Tab) Screenshot(file string) {
	tab.t.Helper()
	h.Check(tab.t, os.WriteFile(file, Run(tab, chromedp.FullScreenshot(100)), 0o644))
}
