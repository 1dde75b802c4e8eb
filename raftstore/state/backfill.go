package state

import (
	"fmt"
	"slices"
	"strings"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

// Filling is a backfill and its progress. It makes each run only when there is
// room for it, so its cost does not depend on its length.
type Filling struct {
	ID string `json:"id"`
	// Backfill.Ticks holds those that have no run yet.
	Backfill `json:"backfill"`
	From     dag.Instant `json:"from"`
	To       dag.Instant `json:"to"`
	Stopped  bool        `json:"stopped,omitempty"`

	Total     int `json:"total"` // runs made or to be made
	Kept      int `json:"kept,omitempty"`
	Running   int `json:"running,omitempty"`
	Succeeded int `json:"succeeded,omitempty"`
	Failed    int `json:"failed,omitempty"`
	Removed   int `json:"removed,omitempty"` // of those that have ended, by retention
}

// keptBackfills is how many of a workflow's backfills that have ended are listed.
const keptBackfills = 20

// maxParallel bounds the runs that a backfill has going.
const maxParallel = 1000

// State is Running, or how the backfill ended.
func (b *Filling) State() dag.State {
	switch {
	case b.Running > 0 || len(b.Ticks) > 0:
		return dag.Running
	case b.Stopped:
		return dag.Stopped
	case b.Failed > 0:
		return dag.Failed
	}
	return dag.Success
}

func (b *Filling) stop() {
	if b.State() == dag.Running {
		b.Stopped, b.Ticks = true, nil
	}
}

// keeps reports whether a tick's earlier runs stand, so that a backfill leaves it alone.
func (m *Machine) keeps(workflow string, tick dag.Instant, redo Redo) bool {
	if redo == RedoAll {
		return false
	}
	var newest uint64
	ofTick := named(workflow).instant(tick)
	for k := range m.store.ascend(byTime, ofTick, ofTick) {
		newest = k.last()
	}
	switch {
	case newest == 0:
		return m.workflows[workflow].Removed.RunWithin(tick, tick)
	case redo == RedoNone:
		return true
	}
	ended := m.header(newest).State
	return ended == dag.Success || !ended.Done()
}

func (m *Machine) planBackfill(c *Backfill) (*Workflow, *Filling, error) {
	w, err := m.workflow(c.Workflow)
	switch {
	case err != nil:
		return nil, nil, err
	case len(c.Ticks) == 0:
		return nil, nil, refuse(Invalid, "%s has no tick in that range", w.Name)
	case len(c.Ticks) > MaxBackfill:
		return nil, nil, refuse(Invalid, "that range has more than %d ticks, which is the limit of one backfill", MaxBackfill)
	case c.Parallel < 1 || c.Parallel > maxParallel:
		return nil, nil, refuse(Invalid, "--parallel is from 1 to %d", maxParallel)
	}
	if err := checkStamps(c.Ticks...); err != nil {
		return nil, nil, err
	}
	b := &Filling{Backfill: *c, From: c.Ticks[0].At, To: c.Ticks[len(c.Ticks)-1].At}
	b.Ticks = slices.DeleteFunc(slices.Clone(c.Ticks), func(s run.Stamp) bool { return m.keeps(w.Name, s.At, c.Redo) })
	b.Total, b.Kept = len(b.Ticks), len(c.Ticks)-len(b.Ticks)
	return w, b, checkParams(w.Def, c.Params)
}

func (m *Machine) backfill(c *Backfill) error {
	w, b, err := m.planBackfill(c)
	if err != nil {
		return err
	}
	w.LastBackfill++
	b.ID = fmt.Sprintf("%s@b%d", w.Name, w.LastBackfill)
	surplus := len(w.Backfills) - keptBackfills
	w.Backfills = append(slices.DeleteFunc(w.Backfills, func(old *Filling) bool {
		surplus--
		return surplus >= 0 && old.State() != dag.Running
	}), b)
	m.reply.Run = b.ID
	m.nudge(w)
	note(&m.changes.Workflows, w.Name)
	return nil
}

// fill makes the runs that the workflow's backfills have room for.
func (m *Machine) fill(w *Workflow) {
	for _, b := range w.Backfills {
		for len(b.Ticks) > 0 && b.Running < b.Parallel {
			stamp := b.Ticks[0]
			if b.Ticks = b.Ticks[1:]; len(b.Ticks) == 0 {
				b.Ticks = nil
			}
			if m.keeps(w.Name, stamp.At, b.Redo) {
				b.Total, b.Kept = b.Total-1, b.Kept+1
				continue
			}
			b.Running++
			m.create(w, run.Header{Stamp: stamp, Cause: run.ByBackfill, Origin: b.ID, Params: b.Params, Patient: true})
		}
	}
}

func (w *Workflow) backfill(id string) *Filling {
	for _, b := range w.Backfills {
		if b.ID == id {
			return b
		}
	}
	return nil
}

// tally counts the end of a backfill's run, or with -1 takes it back.
func (w *Workflow) tally(h *run.Header, by int) {
	b := w.backfill(h.Origin)
	if b == nil {
		return
	}
	if b.Running -= by; h.State == dag.Success {
		b.Succeeded += by
	} else {
		b.Failed += by
	}
}

func (m *Machine) findBackfill(id string) (*Workflow, *Filling) {
	name, _, _ := strings.Cut(id, "@")
	if w := m.workflows[name]; w != nil {
		return w, w.backfill(id)
	}
	return nil, nil
}

func (m *Machine) stopBackfill(w *Workflow, b *Filling, how run.Stop) error {
	if b.State() != dag.Running {
		return refuse(Conflict, "%s has already ended: %s", b.ID, b.State())
	}
	b.stop()
	for _, l := range bySeq(w.live) {
		if l.Origin == b.ID {
			m.abort(l, dag.Stopped, "its backfill was stopped", how)
		}
	}
	m.reply.Run = b.ID
	return nil
}
