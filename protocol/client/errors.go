package client

import (
	"errors"
	"fmt"
	"net/http"
)

// Errors of calls. Test for them with errors.Is.
var (
	ErrConfig      = errors.New("bad configuration")
	ErrFull        = errors.New("no seat is free")
	ErrHeld        = errors.New("this session already holds the resource")
	ErrUserTaken   = errors.New("another session has this user's name")
	ErrUnreachable = errors.New("the lease service is unreachable")
	ErrInDoubt     = errors.New("a reply was lost, and the call may or may not have taken effect")

	ErrNoUser  = errors.New("no such user")
	ErrNoReply = errors.New("no reply came")

	ErrShared     = errors.New("the resource has other holders, or is a finished chunk")
	ErrIncomplete = errors.New("the close counted as a failure")
	ErrNoJob      = errors.New("no such job")
	ErrJobDiffers = errors.New("a job of this name has other terms")
	ErrJobDone    = errors.New("the job has no chunk left")
)

// Causes with which a lease's context ends. Test for them with errors.Is.
var (
	ErrReleased    = errors.New("the lease was released")
	ErrLost        = errors.New("the lease was lost")
	ErrUnconfirmed = errors.New("the lease could not be confirmed in time")
)

// StatusError is a reply other than 200.
type StatusError struct {
	Status int
	// Detail is the cause as the server names it, if it does.
	Detail string
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("status %d %s", e.Status, http.StatusText(e.Status))
	if e.Detail != "" {
		text += ": " + e.Detail
	}
	return text
}

func (e *StatusError) passing() bool {
	return e.Status >= http.StatusInternalServerError && e.Status != http.StatusInsufficientStorage
}
