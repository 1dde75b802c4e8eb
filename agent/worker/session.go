package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"example.com/sched/exec"
	"example.com/sched/raftstore/state"
)

// register starts a session, in which the cluster and the keeper agree on what runs here.
func (w *worker) register(ctx context.Context) error {
	command := &state.Register{
		Agent: w.ID, Profile: w.Profile, Boot: exec.BootID(), Journal: w.journal,
		Tokens: slices.Sorted(maps.Keys(w.running)), Abilities: w.survey.abilities(),
	}
	for _, result := range w.outbox.results {
		command.Tokens = append(command.Tokens, result.Token)
	}
	if err := w.readSelf(func(a *state.Agent) { command.Prior = a.Session }); err != nil {
		return err
	}
	reply, err := w.propose(ctx, state.Command{Register: command})
	for err == nil && reply.Refusal != nil && reply.Refusal.Kind == state.Conflict {
		command.Prior = reply.Session
		reply, err = w.propose(ctx, state.Command{Register: command})
	}
	switch {
	case err != nil:
		return err
	case reply.Refusal != nil:
		return reply.Refusal
	}
	w.session, w.seq, w.registered = reply.Session, 0, true
	w.lease.begin(w.session)
	for _, token := range reply.Kill {
		w.keeper.Stop(token, true)
	}
	if err := w.Machine.WaitIndex(ctx, reply.Index); err != nil {
		return err
	}
	return w.readSelf(func(a *state.Agent) { w.survey.told = a.Condition })
}

// readSelf calls read if the replica knows this agent.
func (w *worker) readSelf(read func(*state.Agent)) error {
	return w.Machine.View(func(r *state.Reader) error {
		if a := r.Agent(w.ID); a != nil {
			w.cluster = r.Cluster()
			w.lease.need(len(r.Agents()) > 1)
			read(a)
		}
		return nil
	})
}

// exchange reports results and claims what they made ready, in one commit.
func (w *worker) exchange(ctx context.Context, claim bool) error {
	w.seq++
	command := &state.Work{
		Agent: w.ID, Session: w.session, Seq: w.seq, Claim: claim,
		Condition: w.survey.news(), EndGrace: w.lease.normal(),
	}
	w.outbox.fill(command)
	sent := exec.Now()
	reply, err := w.propose(ctx, state.Command{Work: command})
	if err != nil {
		return err
	}
	if reply.Refusal != nil {
		w.registered = false // registering says what is wrong, if it lasts
		return nil
	}
	if command.Condition != nil {
		w.survey.told = *command.Condition
	}
	delivered := w.outbox.remove(command)
	w.answered = time.Now()
	w.start(ctx, reply.Claims, sent)
	w.keeper.Forget(delivered...)
	return nil
}

// restartGrace is how much longer leases last after a planned stop.
const restartGrace = time.Minute

// depart hands in what has ended, and lengthens the leases of what has not.
// Each step gets one try: what fails here is made good by the next session.
func (w *worker) depart(ctx context.Context) {
	if !w.registered || w.Ephemeral {
		return
	}
	once, cancel := context.WithCancel(ctx)
	cancel()
	if w.collect(); !w.outbox.empty() && w.exchange(once, false) != nil || !w.lease.needed.Load() {
		return
	}
	reply, err := w.propose(once, state.Command{Depart: &state.Depart{Agent: w.ID, Session: w.session, Grace: restartGrace}})
	if err == nil && reply.Refusal == nil {
		w.lease.extend(restartGrace)
	}
}
