package delivery

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/time/rate"
)

const (
	postTimeout = 15 * time.Second
	// postsPerSecond leaves most of the processor to grants, however many subscribe.
	postsPerSecond = 2000
	maxReplyBytes  = 64 << 10
)

type poster struct {
	client *http.Client
	// turns lets subscriptions post in the order in which they asked. Each waits for one turn at a
	// time, so a busy one cannot crowd out the others.
	turns *rate.Limiter
}

func newPoster() *poster {
	return &poster{
		turns: rate.NewLimiter(postsPerSecond, postsPerSecond/10),
		client: &http.Client{
			Timeout:       postTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			// It has no Proxy, so only the judged host is reached.
			Transport: &http.Transport{
				DialContext:            (&net.Dialer{Timeout: postTimeout}).DialContext,
				TLSHandshakeTimeout:    postTimeout,
				MaxIdleConns:           1024,
				MaxIdleConnsPerHost:    256,
				IdleConnTimeout:        time.Minute,
				MaxResponseHeaderBytes: maxReplyBytes,
				DisableCompression:     true,
			},
		},
	}
}

func (p *poster) post(ctx context.Context, address string, signer *standardwebhooks.Webhook, parcel Parcel) error {
	return p.send(ctx, func() (*http.Request, error) { return signedRequest(ctx, address, signer, parcel) })
}

func (p *poster) postUnsigned(ctx context.Context, webhook Webhook, parcel Parcel) error {
	body, err := webhook.Body(parcel)
	if err != nil {
		return err
	}
	return p.send(ctx, func() (*http.Request, error) { return jsonRequest(ctx, webhook.URL, body) })
}

// send builds the request only once its turn has come, since a signature has the time.
func (p *poster) send(ctx context.Context, build func() (*http.Request, error)) error {
	if err := p.turns.Wait(ctx); err != nil {
		return err
	}
	request, err := build()
	if err != nil {
		return withoutURL(err)
	}
	response, err := p.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxReplyBytes) // Only so that the connection is used again.
	switch response.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("the receiver answered %d, and redirects are not followed", response.StatusCode)
	}
	return fmt.Errorf("the receiver answered %d", response.StatusCode)
}

func signedRequest(ctx context.Context, address string, signer *standardwebhooks.Webhook, parcel Parcel) (*http.Request, error) {
	body, err := parcel.body()
	if err != nil {
		return nil, err
	}
	// The ID is a hash of the body, so that a message that another node sends again has the same ID.
	sum := sha256.Sum256(body)
	id, now := fmt.Sprintf("msg_%x", sum[:16]), time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	request, err := jsonRequest(ctx, address, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

func jsonRequest(ctx context.Context, address string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err == nil {
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("User-Agent", "caddy-arcs")
	}
	return request, err
}

func (p Parcel) body() ([]byte, error) {
	if p.Missed != nil {
		return json.Marshal(p.Missed)
	}
	return json.Marshal(p.Event)
}

// withoutURL drops the part of an error that may hold a secret.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
