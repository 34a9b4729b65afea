package protocol

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/protocol/pace"
)

const (
	// A small body or reply takes about what its connection does, so it needs no share.
	smallBodyBytes = 4 << 10
	smallReplyRows = 2000

	// A body of heaviestBody may hold a full array, which takes as much as the longest body.
	heaviestBody   = 64 << 10
	heaviestBodies = 128
	// Two of the heaviest replies leave room for others.
	heaviestReply = 2_000_000
	replyRows     = 5_000_000
	// maxCopiedRows bounds how long an array's replies hold up other calls.
	maxCopiedRows = 300_000
)

// These are the process's, as memory is.
var (
	bodies  = pace.NewAllowance(heaviestBodies * heaviestBody)
	replies = pace.NewAllowance(replyRows)
	// decoding has the long bodies being decoded, which for a moment can take many times their size.
	decoding = make(chan struct{}, runtime.GOMAXPROCS(0))
)

// share is what one request has taken of the allowances.
type share struct{ bytes, rows int }

func (s *share) takeForBody(ctx context.Context, size int) error {
	if size = min(size, heaviestBody); !bodies.Take(ctx, size) {
		return unavailable(errors.New("too many large requests are under way, so no call was made"))
	}
	s.bytes = size
	return nil
}

// takeForReplies comes before the calls are made, so that a refusal changes nothing.
func (s *share) takeForReplies(ctx context.Context, service Service, calls []arcs.Call) error {
	copied, frozen := service.Rows(calls)
	rows := min(copied+frozen, heaviestReply)
	switch {
	case copied > maxCopiedRows:
		return fmt.Errorf("the array is %w: its replies may have %d rows, and the limit is %d", rules.ErrTooLarge, copied, maxCopiedRows)
	case rows <= smallReplyRows:
	case replies.Take(ctx, rows):
		s.rows = rows
	default:
		return unavailable(errors.New("too many large replies are being read, so no call was made"))
	}
	return nil
}

func (s *share) giveBack() {
	if *s != (share{}) {
		bodies.Give(s.bytes)
		replies.Give(s.rows)
		*s = share{}
	}
}
