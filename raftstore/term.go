package raftstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"example.com/sched/dag"
	"example.com/sched/raftstore/state"
)

var (
	// ErrNotLeader says that nothing was done, and that the leader should be asked.
	ErrNotLeader = errors.New("this agent is not the leader")
	// ErrInDoubt says that a command is in the log, and may or may not commit.
	ErrInDoubt = errors.New("the leader lost its majority")
)

// readLease is how long after a majority's answer no other leader can exist.
// The rest of Patience is the margin.
const readLease = Patience / 3

// Term is one leadership of this replica, from when its state holds all that
// earlier leaders committed.
type Term struct {
	// Context ends when the leadership does.
	Context context.Context
	// Deposed is the previous leader, if that was another that did not hand over.
	Deposed string

	store   *Store
	number  uint64
	leaving atomic.Bool // a successor may have been told to start
}

// Term returns the present leadership, or nil.
func (s *Store) Term() *Term {
	if t := s.term.Load(); t != nil && t.Context.Err() == nil {
		return t
	}
	return nil
}

func (s *Store) lead() {
	for {
		select {
		case leading := <-s.raft.LeaderCh():
			if leading {
				s.beginTerm()
			}
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *Store) beginTerm() {
	number, reign := s.raft.CurrentTerm(), s.Reign()
	_, err := await(s.ctx, s, func() raft.Future { return s.raft.Barrier(0) })
	if err != nil || s.raft.CurrentTerm() != number || reign.Leader != s.id {
		return
	}
	t := &Term{Context: reign.Context, store: s, number: number}
	if reign.previous != s.id && s.transport.handedOver.Load() != number {
		t.Deposed = reign.previous
	}
	s.term.Store(t)
	s.changed.Raise()
}

// Propose commits a command under this leadership and no other. A refusal is
// both in the reply and the error. Commands that wait together share one write.
func (t *Term) Propose(ctx context.Context, command state.Command) (state.Reply, error) {
	s := t.store
	if err := ctx.Err(); err != nil {
		return state.Reply{}, err
	}
	if err := s.Machine().Stamp(&command); err != nil {
		return state.Reply{}, err
	}
	command.Now = dag.At(time.Now())
	entry := raft.Log{Data: pack(state.Encode(&command)), Extensions: stamp{t.number, s.raft.CommitIndex()}.encode()}
	future, err := s.commit(ctx, entry)
	switch {
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return state.Reply{}, ErrNotLeader
	case errors.Is(err, raft.ErrLeadershipLost):
		return state.Reply{}, ErrInDoubt
	case err != nil:
		return state.Reply{}, err
	}
	result := future.Response().(outcome)
	if result.reply.Wake {
		t.Announce(future.Index())
	}
	if result.reply.Refusal != nil {
		return result.reply, result.reply.Refusal
	}
	return result.reply, result.err
}

// Announce tells the followers now, not with the next heartbeat, that the log
// is committed up to an index. It writes nothing.
func (t *Term) Announce(index uint64) { t.store.transport.announce(index) }

// Confirm returns once a majority of voters have accepted this leader at some
// time after the call. Raft's own VerifyLeader counts non-voters too, and
// answers to messages that were sent before the call.
func (t *Term) Confirm(ctx context.Context) error { return t.confirmSince(ctx, time.Now()) }

// ReadIndex returns an index at which a replica shows every acknowledged write.
func (t *Term) ReadIndex(ctx context.Context) (uint64, error) {
	since := time.Now()
	if !t.leaving.Load() {
		since = since.Add(-readLease)
	}
	err := t.confirmSince(ctx, since)
	return t.store.Machine().Index(), err
}

func (t *Term) confirmSince(ctx context.Context, since time.Time) error {
	link := t.store.transport
	for asked := false; t.Context.Err() == nil; asked = true {
		answered, voters, accepted := link.answered.Next(), t.store.Voters(), 0
		for _, id := range voters {
			if id == t.store.id || link.follower(id, t.number).asked.After(since) {
				accepted++
			}
		}
		if accepted > len(voters)/2 {
			return nil
		}
		if !asked {
			nudge(link.beat)
		}
		select {
		case <-answered:
		case <-t.Context.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return ErrNotLeader
}

// Progress is how a member keeps up with this leader.
type Progress struct {
	Member
	Heard time.Time // zero if it has not answered in this term
	Lag   uint64    // committed entries that it lacks
	// Answers says that it was in touch within Patience; see Probe.
	Answers bool
}

// Progress lists the members, this one included.
func (t *Term) Progress() []Progress {
	s := t.store
	var all []Progress
	committed := s.raft.CommitIndex()
	for _, m := range s.Members() {
		f := s.transport.follower(m.ID, t.number)
		if m.ID == s.id {
			f = follower{asked: time.Now(), match: committed}
		}
		all = append(all, Progress{Member: m, Heard: f.asked, Lag: committed - min(f.match, committed), Answers: !f.down && time.Since(f.asked) < Patience})
	}
	return all
}

// Probe returns once each member has answered after the call, or no longer
// Answers. Without it, one that has just died could be counted on.
func (t *Term) Probe(ctx context.Context) {
	link, since := t.store.transport, time.Now()
	nudge(link.beat)
	for limit := time.After(Patience); ; {
		answered := link.answered.Next()
		if !slices.ContainsFunc(t.Progress(), func(p Progress) bool { return p.Answers && p.Heard.Before(since) }) {
			return
		}
		select {
		case <-answered:
		case <-limit:
			return
		case <-ctx.Done():
			return
		}
	}
}

// Seat adds a member, or changes whether it votes.
func (t *Term) Seat(ctx context.Context, m Member) error {
	r, id, address := t.store.raft, raft.ServerID(m.ID), raft.ServerAddress(m.ID)
	_, err := await(ctx, t.store, func() raft.Future {
		switch {
		case m.Voter:
			return r.AddVoter(id, address, 0, 0)
		case t.store.Has(m.ID):
			return r.DemoteVoter(id, 0, 0)
		}
		return r.AddNonvoter(id, address, 0, 0)
	})
	return err
}

// Unseat stops sending the log to a member.
func (t *Term) Unseat(ctx context.Context, id string) error {
	_, err := await(ctx, t.store, func() raft.Future { return t.store.raft.RemoveServer(raft.ServerID(id), 0, 0) })
	return err
}

// HandOver passes the leadership to the voter that is furthest along and in
// touch; if ids are given, to one of those. It returns once there is a new leader.
func (t *Term) HandOver(ctx context.Context, among ...string) error {
	s := t.store
	t.Probe(ctx)
	var heir *Progress
	for _, p := range t.Progress() {
		fit := p.Voter && p.ID != s.id && p.Answers && (len(among) == 0 || slices.Contains(among, p.ID))
		if fit && (heir == nil || p.Lag < heir.Lag || p.Lag == heir.Lag && p.Heard.After(heir.Heard)) {
			heir = &p
		}
	}
	if heir == nil {
		return errors.New("no other voter is in touch")
	}
	t.leaving.Store(true)
	_, err := await(ctx, s, func() raft.Future {
		return s.raft.LeadershipTransferToServer(raft.ServerID(heir.ID), raft.ServerAddress(heir.ID))
	})
	if err != nil {
		return fmt.Errorf("cannot hand over: %w", err)
	}
	// The heir may need this replica's vote.
	for limit := time.After(Patience); ; {
		reign := s.Reign()
		if reign.Leader != "" && reign.Leader != s.id {
			return nil
		}
		select {
		case <-reign.Context.Done():
		case <-limit:
			return errors.New("the chosen voter did not take over")
		}
	}
}
