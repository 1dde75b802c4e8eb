package state

import (
	"cmp"
	"math"
	"slices"
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

// Trim removes history that has passed its workflow's `keep`. The leader picks
// the entries, and each is removed only if it is still due.
type Trim struct {
	Workflows []Trimming `json:"workflows"`
}

// Trimming is the part of a Trim for one workflow. It also removes the
// definitions that are due, and a deleted workflow of which nothing is left.
type Trimming struct {
	Workflow string   `json:"workflow"`
	Entries  []uint64 `json:"entries,omitempty"`
}

// Never is the time of something that no passing of time makes due.
const Never dag.Instant = math.MaxInt64

const (
	// settleFor lets whoever waits for a run read how it ended, however few are kept.
	settleFor = 3 * time.Second
	// neededFor is how soon a run that is still needed is looked at again.
	neededFor = time.Hour

	// TrimEffort is about how many small runs one Trim may look at or remove.
	TrimEffort = 256
	// bytesPerEffort makes a large run count as several.
	bytesPerEffort = 2 << 10
)

// newer counts the runs after one that have certainly ended.
func (w *Workflow) newer(h *run.Header) int { return int(w.LastNumber-h.Number) - len(w.live) }

// abandoned is when a deleted workflow stops keeping its last runs.
func (w *Workflow) abandoned() dag.Instant {
	if !w.Deleted || len(w.live) > 0 {
		return Never
	}
	return w.DeletedAt.Add(w.Def.Keep.Filled().Age)
}

// expiry is when an entry is to be removed, as things stand.
func (m *Machine) expiry(w *Workflow, e Entry, now dag.Instant) dag.Instant {
	keep, h := w.Def.Keep.Filled(), e.Run
	switch {
	case m.live[e.Seq] != nil, w.OpenGap != nil && w.OpenGap.Seq == e.Seq:
		return Never
	case e.Gap != nil && e.Seq < w.Removed.LastSeq:
		return now
	case e.Gap != nil:
		return e.Gap.To.Add(keep.Age)
	}
	due := h.Finished.Add(max(keep.Age, settleFor))
	if newer := w.newer(h); newer >= keep.Runs {
		due = h.Finished.Add(settleFor)
	} else if newer < keep.AtLeast {
		due = max(due, w.abandoned())
	}
	if due <= now && m.needed(w, h, now) {
		return now.Add(neededFor)
	}
	return due
}

// needed reports whether something that is going on, or yet to start, counts on a run.
func (m *Machine) needed(w *Workflow, h *run.Header, now dag.Instant) bool {
	if b := w.backfill(h.Origin); b != nil && b.State() == dag.Running {
		return true
	}
	if h.Cause == run.ByParent {
		if parent, err := m.find(h.Origin); err == nil && m.live[parent] != nil {
			return true
		}
	}
	if h.State == dag.Success && len(m.waiters[waitKey(w.Name, h.Stamp.DS)]) > 0 {
		return true
	}
	return now < w.abandoned() && (w.Latest.Seq == h.Seq || h.State == dag.Success && !m.succeededSince(h, now))
}

// succeededSince reports whether a later run has taken over as last_success.
func (m *Machine) succeededSince(h *run.Header, now dag.Instant) bool {
	name := named(h.Workflow)
	for k := range m.store.ascend(successByTime, name, name.instant(h.Stamp.At).number(h.Seq+1)) {
		return slices.Compare(k, name.instant(max(now, h.Stamp.At)).end()) < 0
	}
	return false
}

// TrimPlan is what one look at a workflow's history found.
type TrimPlan struct {
	// Trimming is nil if nothing is due.
	Trimming *Trimming
	Effort   int
	// Resume, unless it is zero, is where the next look has to go on.
	Resume uint64
	// Next is when more of what was looked at falls due, if the workflow does nothing.
	Next dag.Instant
}

// PlanTrim looks at a workflow's history from a Seq on, oldest first, until it
// has spent an effort or only young entries are left.
func (r *Reader) PlanTrim(workflow string, from uint64, effort int, now dag.Instant) TrimPlan {
	m, w := r.m, r.m.workflows[workflow]
	plan := TrimPlan{Effort: 1, Next: Never}
	if w == nil {
		return plan
	}
	var entries []uint64
	keep, name := w.Def.Keep.Filled(), named(workflow)
	for k := range m.store.ascend(byWorkflow, name, name.number(from)) {
		if plan.Effort > effort {
			plan.Resume = k.last()
			break
		}
		plan.Effort++
		e := m.entry(k.last())
		due := m.expiry(w, e, now)
		if due <= now {
			entries = append(entries, e.Seq)
			plan.Effort += len(m.store.get(bodyBucket, numbered(e.Seq))) / bytesPerEffort
			continue
		}
		if plan.Next = min(plan.Next, due); e.Run == nil {
			continue
		}
		// Later runs are younger still, and fewer have come after them.
		earliest := e.Run.Created.Add(settleFor)
		if w.newer(e.Run) < keep.Runs {
			earliest = max(earliest, e.Run.Created.Add(keep.Age))
		}
		if earliest > now {
			plan.Next = min(plan.Next, earliest)
			break
		}
	}
	rest := min(w.versionsExpiry(), m.workflowExpiry(w))
	if entries != nil || rest <= now {
		plan.Trimming = &Trimming{Workflow: workflow, Entries: entries}
	} else {
		plan.Next = min(plan.Next, rest)
	}
	return plan
}

func (m *Machine) trim(c *Trim) error {
	for _, t := range c.Workflows {
		w := m.workflows[t.Workflow]
		if w == nil {
			continue
		}
		for _, seq := range t.Entries {
			if m.store.get(byWorkflow, named(w.Name).number(seq)) == nil {
				continue
			}
			if e := m.entry(seq); m.expiry(w, e, m.now) <= m.now {
				m.removeEntry(w, e)
			}
		}
		m.trimVersions(w)
		if m.workflowExpiry(w) <= m.now {
			m.forget(w)
		}
		note(&m.changes.Workflows, w.Name)
	}
	return nil
}

func (m *Machine) removeEntry(w *Workflow, e Entry) {
	name := named(w.Name)
	if e.Gap != nil {
		m.store.delete(gapsByTime, name.instant(e.Gap.From).number(e.Seq))
		w.Removed.addGap(e.Gap)
	} else {
		m.removeRun(w, e.Run)
	}
	m.store.delete(historyBucket, numbered(e.Seq))
	m.store.delete(byWorkflow, name.number(e.Seq))
}

func (m *Machine) removeRun(w *Workflow, h *run.Header) {
	name := named(w.Name)
	m.unindexEnded(w, h)
	m.store.delete(numberBucket, name.number(h.Number))
	m.store.delete(byTime, name.instant(h.Stamp.At).number(h.Seq))
	if known := m.store.get(keysByRun, numbered(h.Seq)); known != nil {
		m.store.delete(triggerKeys, known)
		m.store.delete(keysByRun, numbered(h.Seq))
	}
	if w.Latest.Seq == h.Seq {
		m.replaceLatest(w)
	}
	if b := w.backfill(h.Origin); b != nil {
		b.Removed++
		w.Backfills = slices.DeleteFunc(w.Backfills, func(old *Filling) bool {
			return old.State() != dag.Running && old.Removed == old.Succeeded+old.Failed
		})
	}
	w.Removed.addRun(h)
	m.removals.add(h.Seq)
}

// replaceLatest makes the newest run that is left stand for a deleted workflow.
func (m *Machine) replaceLatest(w *Workflow) {
	w.Latest = nil
	name := named(w.Name)
	for _, seq := range m.store.descend(numberBucket, name, name.end()) {
		w.Latest = m.header(key(seq).last())
		break
	}
}

// workflowExpiry is when a deleted workflow is to be forgotten. One that has
// state stays, so that applying it again goes on from its watermarks.
func (m *Machine) workflowExpiry(w *Workflow) dag.Instant {
	if !w.Deleted {
		return Never
	}
	for _, b := range []bucket{byWorkflow, workflowsStates} {
		for range m.store.ascend(b, named(w.Name), named(w.Name)) {
			return Never
		}
	}
	return w.abandoned()
}

func (m *Machine) forget(w *Workflow) {
	for _, v := range w.Stored {
		m.store.delete(versionBucket, named(w.Name).number(uint64(v.Version)))
	}
	delete(m.workflows, w.Name)
	m.byName = nil
}

// The audit trail belongs to no workflow, and has limits of its own.
const (
	trailAge   = 365 * 24 * time.Hour
	trailDeeds = 100_000
)

// PlanTrimTrail returns the next step in trimming the audit trail, or else when one is due.
func (r *Reader) PlanTrimTrail(now dag.Instant) (step *TrimTrail, next dag.Instant) {
	next = Never
	seen := 0
	for _, data := range r.m.store.ascend(trailBucket, nil, nil) {
		d := decodeStored[Deed](r.m.store, data)
		if next = d.At.Add(trailAge); next > now && r.m.meta.LastDeed-d.Seq < trailDeeds || seen == 2*TrimEffort {
			break
		}
		seen++
		step = &TrimTrail{Before: max(cmp.Or(step, &TrimTrail{}).Before, d.At+1)}
	}
	return step, next
}
