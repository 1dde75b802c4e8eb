package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
	"example.com/sched/dag/values"
)

// startChild starts the first sub-workflow task that may start, and reports
// whether there was one. Such a task needs no agent.
func (m *Machine) startChild() bool {
	if m.readyChildren == 0 {
		return false
	}
	e := m.first(func(ln *lane) bool { return ln.key.child })
	if e == nil {
		return false
	}
	token := m.open(e, run.Attempt{})
	child, err := m.createChild(e, token)
	if err != nil {
		m.finish(e, dag.Result{State: dag.Failed, Reason: err.Error()})
		return true
	}
	e.attempt().Child = child.ID()
	return true
}

func (m *Machine) createChild(e *entry, token dag.Token) (*liveRun, error) {
	def := e.def()
	w, err := m.workflow(def.Child.Workflow)
	if err != nil {
		return nil, err
	}
	v := e.run.Values(e.ref)
	params := slices.Clone(def.Child.Params)
	for i := range params {
		if !def.Literal {
			if params[i].Value, err = values.FillText(params[i].Value, &v); err != nil {
				return nil, fmt.Errorf("param %s: %w", params[i].Name, err)
			}
		}
	}
	// The parent's own limits bound its children, so they wait their turn.
	h := run.Header{Stamp: e.run.Stamp, Cause: run.ByParent, Origin: e.run.ID(), Parent: token, Params: params, Patient: true}
	h.ForBackfill, h.Created = e.run.Backfilling(), e.run.Created // which may lie ahead
	return m.request(w, h)
}

// child returns the live run of a sub-workflow's open attempt, or nil.
func (m *Machine) child(e *entry) *liveRun {
	seq, _ := m.find(e.attempt().Child)
	return m.live[seq]
}

// stopChildren passes the stops of a run's attempts on to their sub-workflows.
func (m *Machine) stopChildren(l *liveRun) {
	stopping := slices.SortedFunc(maps.Keys(l.stoppingChildren), func(a, b *entry) int { return cmp.Compare(a.token, b.token) })
	l.stoppingChildren = nil
	for _, e := range stopping {
		if e.token == 0 {
			continue
		}
		if child := m.child(e); child != nil && !child.State.Done() {
			m.abort(child, dag.Stopped, "its parent "+l.ID()+" stopped it", e.attempt().Stop)
		}
	}
}

// timeOutChild ends a sub-workflow at its task's timeout.
func (m *Machine) timeOutChild(e *entry) {
	e.attempt().Overdue = true
	e.run.Touch(e.ref)
	if child := m.child(e); child != nil && !child.State.Done() {
		m.abort(child, dag.Timeout, "the timeout of its task in "+e.run.ID()+" passed", run.Gently)
	}
}

// childEnded hands a run's outcome to the attempt that it is, if that is still open.
func (m *Machine) childEnded(h *run.Header) {
	e := m.attempts[h.Parent]
	if e == nil {
		return
	}
	result := dag.Result{State: h.State}
	if h.State != dag.Success {
		result.Reason = h.ID() + ": " + h.Reason
	}
	m.finish(e, result)
}
