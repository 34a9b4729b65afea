package engine

import (
	"sync/atomic"
	"time"
)

// keptBatches is how many announced batches wait to be applied. Any more are read from the log.
const keptBatches = 16

// news is what a node knows of the other nodes' writes.
type news struct {
	latest  atomic.Uint64
	missed  atomic.Bool
	batches chan announcement
	arrived chan struct{}
	// read and confirmed are when the log was last read, and last found to agree.
	read, confirmed time.Duration
}

type announcement struct {
	index uint64
	data  []byte
}

func newNews() news {
	return news{batches: make(chan announcement, keptBatches), arrived: make(chan struct{}, 1)}
}

func (n *news) heard(index uint64, data []byte) {
	if data != nil {
		select {
		case n.batches <- announcement{index, data}:
		default:
		}
	}
	if index == 0 {
		n.missed.Store(true)
	} else {
		n.latest.Store(index)
	}
	select {
	case n.arrived <- struct{}{}:
	default:
	}
}
