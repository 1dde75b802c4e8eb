package state

import (
	"slices"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

// entry is a copy that is ready, retrying or running, with its places in the indexes.
type entry struct {
	run *liveRun
	ref run.Ref

	lane  *lane
	turn  *place[*entry]
	timer *place[timer]
	token dag.Token // of its open attempt
	agent *Agent    // of that attempt; nil for a sub-workflow
}

func (e *entry) def() *dag.Task        { return e.run.Def(e.ref.Task) }
func (e *entry) copy() *run.Copy       { return e.run.Copy(e.ref) }
func (e *entry) attempt() *run.Attempt { return e.copy().Last() }

// index brings the indexes into line with one copy.
func (m *Machine) index(l *liveRun, ref run.Ref) {
	e, c := l.entries[ref], l.Copy(ref)
	if e != nil {
		m.unindex(e)
	}
	if c == nil || c.State == dag.Pending || c.State.Done() {
		delete(l.entries, ref)
		return
	}
	if e == nil {
		if e = (&entry{run: l, ref: ref}); l.entries == nil {
			l.entries = map[run.Ref]*entry{}
		}
		l.entries[ref] = e
	}
	switch c.State {
	case dag.Ready:
		m.enlane(e)
	case dag.Retrying:
		m.setTimer(e, c.Due)
	default:
		m.indexAttempt(e, c.Last())
	}
}

func (m *Machine) setTimer(e *entry, at dag.Instant) {
	e.timer = m.timers.add(rank{at, e.run.Seq, e.ref}, timer{e.run, e})
}

func (m *Machine) indexAttempt(e *entry, a *run.Attempt) {
	def := e.def()
	e.token, e.agent = a.Token, m.agent(a.Agent)
	m.attempts[e.token] = e
	e.run.active++
	m.countShare(e, +1)
	if def.Pool != "" {
		if m.holders[def.Pool] == nil {
			m.holders[def.Pool] = map[dag.Token]*entry{}
		}
		m.holders[def.Pool][e.token] = e
	}
	switch {
	case e.agent != nil:
		if e.agent.open[e.token] = e; a.Stop != 0 {
			e.agent.stopping[e.token] = a.Stop
		}
	case a.Stop != 0:
		if e.run.stoppingChildren == nil {
			e.run.stoppingChildren = map[*entry]bool{}
		}
		e.run.stoppingChildren[e] = true
	case def.Timeout > 0 && !a.Overdue:
		m.setTimer(e, a.Started.Add(def.Timeout))
	}
}

func (m *Machine) unindex(e *entry) {
	m.unlane(e)
	m.timers.drop(&e.timer)
	if e.token == 0 {
		return
	}
	delete(m.attempts, e.token)
	e.run.active--
	m.countShare(e, -1)
	if pool := e.def().Pool; pool != "" {
		if delete(m.holders[pool], e.token); len(m.holders[pool]) == 0 {
			delete(m.holders, pool)
		}
	}
	if e.agent != nil {
		delete(e.agent.open, e.token)
		delete(e.agent.stopping, e.token)
	}
	e.token, e.agent = 0, nil
}

// open starts an attempt of a ready copy.
func (m *Machine) open(e *entry, a run.Attempt) dag.Token {
	m.meta.LastToken++
	l := e.run
	a.Token, a.Started = m.meta.LastToken, m.nowOr(l.Created)
	if l.Stays(e.ref.Task) && !slices.Contains(l.Homes, a.Agent) {
		l.Homes = append(l.Homes, a.Agent)
	}
	if !l.Anchored && l.SharesFiles(e.ref.Task) && m.agent(a.Agent).fitsAll(l.Graph().Demands()) {
		l.Anchor = a.Agent
	}
	l.Start(e.ref, a)
	m.touch(l)
	return a.Token
}

// finish closes an open attempt. A task's state is written before any task
// after it is decided.
func (m *Machine) finish(e *entry, result dag.Result) {
	if result = e.run.Vet(result); result.State == dag.Success {
		m.commitState(&e.run.Header, result.NewState)
	}
	e.run.Finish(e.ref, result, m.now)
	m.touch(e.run)
}
