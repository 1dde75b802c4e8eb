package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"example.com/sched/agent/leader"
	"example.com/sched/dag"
	"example.com/sched/dag/access"
	"example.com/sched/raftstore"
	"example.com/sched/raftstore/state"
)

// office is one leadership of this agent.
type office struct {
	*raftstore.Term
	cluster    *Cluster
	leases     *leader.Leases
	voters     *leader.Voters
	clocks     leader.Clocks
	ahead      leader.Ahead
	complaints complaints
	// polled is raised when the poll has an answer, and recheck asks it to look at the clocks.
	polled  raftstore.Signal
	recheck chan struct{}
}

var errWrongClock = errors.New("the leader's clock disagrees with most voters'")

// Propose stamps no command with a time that most voters dispute.
func (o *office) Propose(ctx context.Context, command state.Command) (state.Reply, error) {
	c := o.cluster
	if _, better := o.clocks.Agreeing(c.id, c.store.Voters()); len(better) > 0 {
		o.pollNow()
		return state.Reply{}, errWrongClock
	}
	command.Actor = access.AskerOf(ctx).Actor
	return o.ahead.Propose(ctx, o.Term, command)
}

// follow reacts to each change of leader or of members.
func (c *Cluster) follow() {
	var offices sync.WaitGroup
	defer offices.Wait()
	var held *raftstore.Term
	var known string
	for {
		changed := c.store.Changed()
		if term := c.store.Term(); term != nil && term != held {
			held = term
			offices.Go(func() { c.lead(term) })
		}
		if now := c.store.Reign().Leader; now != known && !c.Alone() {
			if known = now; now == "" {
				c.logger.Warn("the leader is gone; waiting for an election")
			} else if a, ok := c.agent(now); ok {
				c.logger.Info("the cluster has a leader", "leader", a.Name)
			}
		}
		c.banRemoved()
		c.changed.Raise()
		select {
		case <-changed:
		case <-c.ctx.Done():
			return
		}
	}
}

// banRemoved keeps a removed agent that still has its old log out of elections.
func (c *Cluster) banRemoved() {
	_ = c.Machine().View(func(r *state.Reader) error { // a closed replica has no connections
		for _, a := range r.Agents() {
			if a.Removed && !c.store.Has(a.ID) {
				c.streams.Ban(a.ID)
			}
		}
		return nil
	})
}

// lead does the leader's work until the term ends.
func (c *Cluster) lead(term *raftstore.Term) {
	ctx, cancel := within(c.ctx, term.Context)
	defer cancel()
	o := &office{Term: term, cluster: c, leases: leader.NewLeases(c.Machine(), c.id, term.Deposed), recheck: make(chan struct{}, 1)}
	if !c.Alone() {
		o.ahead.Expect(dag.At(time.Now().Add(state.Lead))) // of the last leader
	}
	o.voters = &leader.Voters{Machine: c.Machine(), Group: o, Self: c.id, Logger: c.logger}
	for o.found(ctx) != nil {
		if !pause(ctx, raftstore.Patience, nil) {
			return
		}
	}
	var duties sync.WaitGroup
	defer duties.Wait()
	duties.Go(func() { o.poll(ctx) })
	o.awaitClocks(ctx)
	c.office.Store(o)
	c.changed.Raise()
	duties.Go(func() { o.leases.Watch(ctx, o, c.logger) })
	duties.Go(func() { o.voters.Keep(ctx) })
	for _, duty := range c.config.Duties {
		duties.Go(func() { duty(ctx, c.Machine(), o, c.logger) })
	}
}

// found writes the first command of a new cluster.
func (o *office) found(ctx context.Context) error {
	c := o.cluster
	if _, ok := c.agent(c.id); ok {
		return nil
	}
	_, err := o.Propose(ctx, state.Command{Found: &state.Found{
		Cluster: c.network.Cluster(), Founder: state.Admit{Agent: c.id, Name: c.config.Name, Allowed: c.network.Allowed()},
	}})
	return err
}

// awaitClocks holds a new leader back until a majority shares its time, so
// that one whose clock is ahead fires no tick early. It does not wait for long,
// since there may be no such majority.
func (o *office) awaitClocks(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	for {
		polled, voters := o.polled.Next(), o.cluster.store.Voters()
		if agreeing, _ := o.clocks.Agreeing(o.cluster.id, voters); agreeing > len(voters)/2 {
			return
		}
		select {
		case <-polled:
		case <-ctx.Done():
			return
		}
	}
}

// inOffice returns the present leadership, once it takes requests, or nil.
func (c *Cluster) inOffice() *office {
	if o := c.office.Load(); o != nil && o.Context.Err() == nil {
		return o
	}
	return nil
}
