package state

import (
	"cmp"
	"slices"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

// firstUnmet returns the first `wait_for` that would hold a run, or nil.
func (m *Machine) firstUnmet(def *dag.Workflow, h *run.Header) *dag.WaitFor {
	for i, wait := range def.WaitFor {
		if !m.met(wait, h) {
			return &def.WaitFor[i]
		}
	}
	return nil
}

func (m *Machine) unmet(l *liveRun) *dag.WaitFor { return m.firstUnmet(l.Graph().Def, &l.Header) }

// awaited is the `wait_for` to name for a waiting run. All may be met if the
// run that met the last has ended in this very command.
func (m *Machine) awaited(l *liveRun) *dag.WaitFor {
	return cmp.Or(m.unmet(l), &l.Graph().Def.WaitFor[0])
}

func (m *Machine) met(wait dag.WaitFor, h *run.Header) bool {
	if wait.Within > 0 {
		w := m.workflows[wait.Workflow]
		return w != nil && w.LastWell && m.now.Sub(w.NewestEnd) <= wait.Within && (w.slotted == 0 || w.NewestEnd == m.now)
	}
	date := named(wait.Workflow).name(h.Stamp.DS)
	for range m.store.ascend(successByDate, date, date) {
		return true
	}
	w := m.workflows[wait.Workflow]
	return w != nil && w.Removed.succeededOn(h.Stamp.DS)
}

// waitKey says which ends of runs concern a waiter.
func waitKey(workflow, ds string) string { return workflow + "\x00" + ds }

// await files a run among the waiters of its `wait_for`, or takes it out.
func (m *Machine) await(l *liveRun, waiting bool) {
	for _, k := range l.awaits {
		if delete(m.waiters[k], l.Seq); len(m.waiters[k]) == 0 {
			delete(m.waiters, k)
		}
	}
	if l.awaits = nil; !waiting {
		return
	}
	for _, wait := range l.Graph().Def.WaitFor {
		k := waitKey(wait.Workflow, l.Stamp.DS)
		if wait.Within > 0 {
			k = waitKey(wait.Workflow, "")
		}
		if m.waiters[k] == nil {
			m.waiters[k] = map[uint64]*liveRun{}
		}
		m.waiters[k][l.Seq], l.awaits = l, append(l.awaits, k)
	}
}

// stopWaiting lets a waiting run go on if all that it waits for is there.
func (m *Machine) stopWaiting(l *liveRun) {
	if l.State == dag.Waiting && m.unmet(l) == nil {
		m.getInLine(l)
	}
}

// announce wakes the waiters and starts the followers of a run that has ended.
func (m *Machine) announce(h *run.Header) {
	for _, ds := range []string{h.Stamp.DS, ""} {
		for _, l := range bySeq(m.waiters[waitKey(h.Workflow, ds)]) {
			m.stopWaiting(l)
		}
	}
	if h.Started == 0 && h.State == dag.Stopped {
		return
	}
	for _, w := range m.followers[h.Workflow] {
		if !slices.ContainsFunc(w.Def.After, func(a dag.After) bool { return a.Workflow == h.Workflow && ends(a.On, h.State) }) {
			continue
		}
		stamp := h.Stamp
		stamp.Next = 0
		if w.Paused {
			m.recordGap(w, Gap{From: stamp.At, To: stamp.At, Count: 1, Kind: GapPaused})
			continue
		}
		m.offer(w, run.Header{Stamp: stamp, Cause: run.ByAfter, Origin: h.ID(), Patient: h.Patient, ForBackfill: h.Backfilling(), Created: h.Created})
	}
}

func ends(on dag.Ending, state dag.State) bool {
	return on == dag.OnDone || on == dag.OnSuccess && state == dag.Success || on == dag.OnFailure && state.Bad()
}
