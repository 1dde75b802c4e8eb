package raftstore

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
)

// mostBatched is how many entries share one write, and one message to a follower.
const mostBatched = 256

// A batch waits for this share of the last one's time, within these bounds. Less
// is not worth a timer, which may ring a millisecond late.
const (
	lingerShare    = 8
	shortestLinger = 250 * time.Microsecond
	longestLinger  = 2 * time.Millisecond
)

// proposal is an entry on its way into the log.
type proposal struct {
	entry  raft.Log
	future raft.ApplyFuture
	done   chan struct{} // closed once the future has its answer
}

// commit returns when the entry is applied here, or has failed.
func (s *Store) commit(ctx context.Context, entry raft.Log) (raft.ApplyFuture, error) {
	p := &proposal{entry: entry, done: make(chan struct{})}
	for queue := s.proposals; ; {
		select {
		case queue <- p:
			queue = nil
		case <-p.done:
			return p.future, p.future.Error()
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-s.ctx.Done():
			return nil, context.Cause(s.ctx)
		}
	}
}

// commitBatches gives Raft one batch at a time. Raft would as soon begin the next
// write as answer for the last, and would write whatever has come, however little.
//
// Those who get an answer tend to come back at once: with a claim after a
// trigger, a trigger after a result. So when several take turns, the next batch
// waits for them, for a small share of the time that a commit takes.
func (s *Store) commitBatches() {
	var batch []*proposal
	for {
		select {
		case p := <-s.proposals:
			batch = append(batch[:0], p)
		case <-s.ctx.Done():
			return
		}
		for len(batch) < mostBatched && len(s.proposals) > 0 {
			batch = append(batch, <-s.proposals)
		}
		if s.ctx.Err() != nil || !s.pending.TryRLock() {
			return
		}
		began := time.Now()
		for _, p := range batch {
			p.future = s.raft.ApplyLog(p.entry, 0)
		}
		for _, p := range batch {
			_ = p.future.Error() // its proposer reads it
			close(p.done)
		}
		s.pending.RUnlock()
		if linger := min(time.Since(began)/lingerShare, longestLinger); len(batch)+len(s.proposals) > 1 && linger >= shortestLinger {
			time.Sleep(linger)
		}
		clear(batch)
	}
}
