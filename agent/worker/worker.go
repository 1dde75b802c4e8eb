// Package worker is an agent's side of the work: it claims tasks from the log,
// has the keeper start them, and reports how they ended.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"example.com/sched/agent/wait"
	"example.com/sched/dag"
	"example.com/sched/dag/run"
	"example.com/sched/exec"
	"example.com/sched/raftstore/state"
)

// Cluster is the way to the leader.
type Cluster interface {
	// Propose commits a command, or gives up within seconds. A refusal is both
	// in the reply and the error.
	Propose(ctx context.Context, command state.Command) (state.Reply, error)
	// Heartbeat reports whether the leader renewed the leases of a session.
	// Without an error, false means that it never will again.
	Heartbeat(ctx context.Context, session uint64) (granted bool, err error)
}

// Config is what a worker needs.
type Config struct {
	Dir, ID   string // the agent's data folder and id
	Profile   state.Profile
	Machine   *state.Machine
	Cluster   Cluster
	Ephemeral bool
	Logger    *slog.Logger
	// LogBudget is the most bytes of task logs to keep; 0 is the default.
	LogBudget int64
	// Handlers run func tasks.
	Handlers map[string]exec.Handler
	// Registered, if set, is called once the cluster knows what the agent can do.
	Registered func()
}

// worker belongs to the goroutine of Run, except for lease.
type worker struct {
	Config
	cluster string // its id
	keeper  *exec.Keeper
	journal string
	lease   *lease
	survey  survey
	outbox  outbox
	sweeper *sweeper

	// running holds the attempts that the keeper has, and how each was asked to end.
	running map[dag.Token]run.Stop

	session    uint64
	registered bool
	seq        uint64
	answered   time.Time // when the last exchange ended
	// index is that of the last reply. Until the replica has reached it, it
	// shows work that is already taken.
	index uint64
}

// retryPause spaces the tries of a command that did not reach the leader.
const retryPause = 100 * time.Millisecond

// Run works until ctx ends, and leaves running tasks to the keeper. An error
// means that the agent cannot take part in its cluster.
func Run(ctx context.Context, config Config) error {
	w := &worker{Config: config, running: map[dag.Token]run.Stop{}}
	keeper, left, err := exec.Attach(exec.Config{Dir: filepath.Join(w.Dir, "keeper"), Logger: w.Logger, Ephemeral: w.Ephemeral, Handlers: w.Handlers})
	if err != nil {
		return err
	}
	w.keeper, w.journal, w.outbox.results = keeper, left.Journal, left.Finished
	for _, token := range left.Running {
		w.running[token] = 0
	}
	w.survey.handlers = handlerAbilities(w.Handlers)
	w.lease = newLease(config, keeper)

	w.sweeper = newSweeper(config)
	if !w.Ephemeral {
		defer w.sweeper.start(ctx)()
	}

	var heartbeats sync.WaitGroup
	beating, stopBeating := context.WithCancel(context.WithoutCancel(ctx))
	heartbeats.Go(func() { w.lease.keep(beating) })
	err = w.loop(ctx)
	w.endHandlers()
	stopBeating()
	heartbeats.Wait()
	if ctx.Err() != nil {
		err = nil
		w.depart(context.WithoutCancel(ctx))
	}
	err = errors.Join(err, keeper.Close())
	if w.Ephemeral {
		removeLoans(w.Dir)
	}
	return err
}

func (w *worker) loop(ctx context.Context) error {
	for ctx.Err() == nil {
		if !w.registered {
			if err := w.register(ctx); err != nil {
				return err
			}
		}
		w.gather()
		view, err := w.look()
		if w.Registered != nil && w.survey.news() == nil {
			w.Registered()
			w.Registered = nil
		}
		switch {
		case err != nil:
			return err
		case view.silenced:
			w.registered = false
		case view.wanted || !w.outbox.empty():
			if err := w.exchange(ctx, true); err != nil {
				return err
			}
		default:
			w.wait(ctx, view.changed)
		}
	}
	return nil
}

// view is what the replica holds for this worker.
type view struct {
	changed  <-chan struct{}
	silenced bool // the session is over
	wanted   bool // there is a task to claim, or a grace to end
}

// look reads the replica and passes stops on to the keeper.
func (w *worker) look() (v view, err error) {
	var stops map[dag.Token]run.Stop
	err = w.Machine.View(func(r *state.Reader) error {
		v.changed = r.Changed()
		a := r.Agent(w.ID)
		if a == nil {
			return nil
		}
		stops = r.Stops(a)
		if r.Index() >= w.index {
			v.silenced = a.Silent || a.Session != w.session
			v.wanted = r.Claimable(a) || a.Grace > 0 && w.lease.normal()
			w.lease.need(len(r.Agents()) > 1)
			w.survey.follow(r)
		}
		return nil
	})
	for token, how := range stops {
		if asked, ok := w.running[token]; ok && how > asked {
			w.running[token] = how
			w.keeper.Stop(token, how == run.Kill)
		}
	}
	v.wanted = w.survey.update(w.Dir) || v.wanted
	return v, err
}

func (w *worker) wait(ctx context.Context, changed <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-changed:
	case <-w.survey.due():
	case session := <-w.lease.refused:
		w.registered = w.registered && session != w.session
	case event := <-w.keeper.Events():
		w.take(event)
	}
}

// gatherFor is how long after a commit a result may wait for others.
const gatherFor = 4 * time.Millisecond

// gather is collect, but while short tasks fill every slot it waits a moment for
// up to half of them. A commit costs the machine nearly as much as a fork does.
func (w *worker) gather() {
	w.collect()
	left := gatherFor - time.Since(w.answered)
	if left <= 0 || len(w.outbox.results) == 0 || len(w.running)+len(w.outbox.results) < w.Profile.Slots {
		return
	}
	for enough := time.After(left); len(w.running) > len(w.outbox.results); {
		select {
		case event := <-w.keeper.Events():
			w.take(event)
		case <-enough:
			return
		}
	}
}

// collect takes what the keeper has to tell, so that it shares one commit.
func (w *worker) collect() {
	for {
		select {
		case event := <-w.keeper.Events():
			w.take(event)
		default:
			return
		}
	}
}

func (w *worker) take(event exec.Event) {
	if event.Result == nil {
		w.outbox.save(event.Token, event.Checkpoint)
		return
	}
	delete(w.running, event.Token)
	w.sweeper.add(event.Result.Logged)
	w.outbox.results = append(w.outbox.results, *event.Result)
}

// propose sends a command until it has an answer or ctx has ended. A try that
// is under way is seen through, since its reply may hold claims.
func (w *worker) propose(ctx context.Context, command state.Command) (state.Reply, error) {
	for tries := 0; ; tries++ {
		reply, err := w.Cluster.Propose(context.WithoutCancel(ctx), command)
		if refusal, ok := errors.AsType[*state.Refusal](err); ok {
			reply.Refusal, err = refusal, nil
		}
		if err == nil {
			w.index = max(w.index, reply.Index)
			return reply, nil
		}
		if tries == 0 && ctx.Err() == nil {
			w.Logger.Warn("cannot reach the leader; trying until it answers", "reason", err)
		}
		if wait.For(ctx, retryPause); ctx.Err() != nil {
			return reply, err
		}
	}
}
