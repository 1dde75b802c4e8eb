package leader

import (
	"context"
	"sync/atomic"
	"time"

	"example.com/sched/agent/wait"
	"example.com/sched/dag"
	"example.com/sched/raftstore/state"
)

// Ahead keeps ticks that are committed before their instant from having an
// effect before it; see state.Lead. The zero value is ready.
type Ahead struct {
	latest atomic.Int64 // the instant of the last such tick
}

// Expect notes the instant of a tick that may be committed. One goroutine calls it at a time.
func (a *Ahead) Expect(instant dag.Instant) {
	// One that is further off was noted before the clock stepped back.
	if latest := dag.Instant(a.latest.Load()); instant > latest || latest.Sub(instant) > state.Lead {
		a.latest.Store(int64(instant))
	}
}

// Propose commits a command through the proposer. A person's change is answered
// only when the ticks that came before it in the log have fired, so no tick
// runs after the pause or the edit that should have prevented it.
func (a *Ahead) Propose(ctx context.Context, proposer Proposer, command state.Command) (state.Reply, error) {
	if command.Ticks != nil {
		for _, due := range command.Ticks.Due {
			if due.Ahead != 0 {
				a.Expect(due.Ahead)
			}
		}
	}
	reply, err := proposer.Propose(ctx, command)
	for i := range reply.Claims {
		if claim := &reply.Claims[i]; claim.Wait > 0 {
			claim.Wait = left(claim.Now.Add(claim.Wait))
		}
	}
	if command.ID != "" && command.Trigger == nil {
		wait.For(ctx, left(dag.Instant(a.latest.Load())))
	}
	return reply, err
}

// left is the time until an instant. More than the lead comes only of a clock
// that has stepped back, and is not waited out.
func left(until dag.Instant) time.Duration { return min(max(time.Until(until.Time()), 0), state.Lead) }
