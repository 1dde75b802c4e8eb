// Package leader holds the duties of the leader, one a file. Each runs until
// its context, which is the leadership, ends.
package leader

import (
	"context"
	"log/slog"
	"time"

	"example.com/sched/raftstore/state"
)

// Proposer commits a command as the leader, and returns once the leader's own
// replica shows it. It does not forward, so a deposed leader's plans go nowhere.
type Proposer interface {
	Propose(ctx context.Context, command state.Command) (state.Reply, error)
}

// propose logs a failure and pauses after it, so that a duty can simply try again.
func propose(ctx context.Context, proposer Proposer, logger *slog.Logger, what string, command state.Command) {
	_, err := proposer.Propose(ctx, command)
	if err == nil {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(100 * time.Millisecond):
		logger.Warn("cannot commit "+what, "reason", err)
	}
}

// A step of the clock, or a suspend, goes unnoticed for at most a nap. Naps are
// longer while nothing is due for minutes: waking is all that an idle agent costs.
const (
	shortNap = time.Second
	longNap  = 10 * time.Second
)

func nap(left time.Duration) time.Duration { return min(left, max(left/60, shortNap), longNap) }

// sleep returns when the wall clock shows until, when wake has a value, or
// earlier. With the zero time it waits for wake alone.
func sleep(ctx context.Context, until time.Time, wake <-chan struct{}) {
	var alarm <-chan time.Time
	if !until.IsZero() {
		alarm = time.After(nap(time.Until(until)))
	}
	select {
	case <-ctx.Done():
	case <-wake:
	case <-alarm:
	}
}
