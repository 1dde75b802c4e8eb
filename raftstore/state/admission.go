package state

import (
	"fmt"
	"slices"
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

// maxLive bounds the runs of one workflow that triggers can pile up.
const maxLive = 100_000

// slots is how many runs may go at once; 0 is no limit.
func slots(def *dag.Workflow) int {
	if def.Overlap == dag.OverlapAllow {
		return def.MaxRuns
	}
	return 1
}

// crowded says why the overlap policy has no room for a run now, or "".
func (m *Machine) crowded(w *Workflow, h *run.Header) string {
	def := w.Def
	m.pump(w)
	if h.Patient || h.NotBefore != 0 || def.Overlap == dag.OverlapReplace || m.firstUnmet(def, h) != nil {
		return ""
	}
	if limit := slots(def); limit == 0 || w.slotted+len(w.line) < limit {
		return ""
	}
	if def.Overlap != dag.OverlapSkip && w.impatient < def.MaxQueued {
		return ""
	}
	holder := "an earlier run"
	if l := w.holder(); l != nil {
		holder = fmt.Sprintf("%s, the run of %s,", l.ID(), l.Stamp.TS)
	}
	if def.Overlap == dag.OverlapSkip {
		return holder + " was still going (overlap: skip)"
	}
	return fmt.Sprintf("%s was still going and the queue was full (max_queued: %d)", holder, def.MaxQueued)
}

// holder is the oldest run that has an overlap slot.
func (w *Workflow) holder() *liveRun {
	var oldest *liveRun
	for _, l := range w.live {
		if l.State == dag.Running && l.Cause != run.ByBackfill && (oldest == nil || l.Seq < oldest.Seq) {
			oldest = l
		}
	}
	return oldest
}

// create makes a run, whatever the overlap policy says.
func (m *Machine) create(w *Workflow, h run.Header) *liveRun {
	m.meta.LastSeq++
	w.LastNumber++
	h.Seq, h.Workflow, h.Number, h.Version = m.meta.LastSeq, w.Name, w.LastNumber, w.Version
	h.State, h.Created = dag.Queued, m.nowOr(h.Created)
	l := m.revive(&run.Run{Header: h})
	m.enrol(w, &l.Header)
	if h.NotBefore == 0 {
		m.arrive(l)
	}
	m.touch(l)
	return l
}

// arrive puts a run whose time has come among the waiters, or in line.
func (m *Machine) arrive(l *liveRun) {
	w := l.flow
	m.refresh(l)
	if m.unmet(l) == nil {
		m.getInLine(l)
		return
	}
	if !l.Patient {
		for _, older := range w.runs(dag.Waiting) {
			if !older.Backfilling() && older.Stamp.DS <= l.Stamp.DS {
				reason := fmt.Sprintf("it still waited for %s when %s came", m.awaited(older).Workflow, l.ID())
				m.abort(older, dag.Timeout, reason, run.Gently)
			}
		}
	}
	l.State = dag.Waiting
	if w.Def.WaitTimeout > 0 {
		l.Deadline = m.now.Add(w.Def.WaitTimeout)
	}
	w.began(&l.Header)
	m.touch(l)
}

func (m *Machine) getInLine(l *liveRun) {
	w := l.flow
	if w.Def.Overlap == dag.OverlapReplace && !l.Patient {
		for _, older := range w.runs(dag.Running, dag.Queued) {
			if older != l && !older.Patient && older.NotBefore == 0 {
				m.abort(older, dag.Stopped, fmt.Sprintf("replaced by %s (overlap: replace)", l.ID()), run.Gently)
			}
		}
	}
	l.State, l.Deadline = dag.Queued, 0
	m.touch(l)
	m.nudge(w)
}

// refresh gives a run that has not started the definition now in force.
func (m *Machine) refresh(l *liveRun) {
	if w := l.flow; l.Tasks == nil && l.Version != w.Version {
		l.Version = w.Version
		l.Bind(m.graphOf(w, w.Version), world{m})
		m.await(l, l.filed == dag.Waiting)
	}
}

// pump starts the queued runs that have room.
func (m *Machine) pump(w *Workflow) {
	for limit := slots(w.Def); len(w.line) > 0 && (limit == 0 || w.slotted < limit); {
		l := w.line[0].value
		if l.twin() != nil {
			break
		}
		m.begin(l)
	}
	m.fill(w)
	aside := slices.Clone(w.aside)
	slices.SortFunc(aside, func(a, b *place[*liveRun]) int { return a.rank.compare(b.rank) })
	for _, p := range aside {
		if p.value.twin() == nil {
			m.begin(p.value)
		}
	}
}

// twin is the running run of the same tick.
func (l *liveRun) twin() *liveRun {
	if !l.Cause.IsTick() {
		return nil
	}
	return l.flow.byTick[l.Stamp.At]
}

func (m *Machine) begin(l *liveRun) {
	if l.Tasks == nil {
		m.refresh(l)
		l.Params = withDefaults(l.Graph().Def, l.Params)
		name := named(l.Workflow)
		for _, ts := range m.store.descend(successByTime, name, name.instant(l.Stamp.At)) {
			l.LastSuccess = string(ts)
			break
		}
	}
	l.Begin(m.now)
	l.flow.began(&l.Header)
	m.touch(l)
}

// began makes a run the latest, unless a newer one has begun.
func (w *Workflow) began(h *run.Header) {
	if w.Latest == nil || w.Latest.Number <= h.Number || w.Latest.Started == 0 && w.Latest.State != dag.Waiting {
		latest := *h
		w.Latest = &latest
	}
}

func (m *Machine) trigger(c *Trigger) error {
	w, err := m.workflow(c.Workflow)
	if err != nil {
		return err
	}
	if len(c.Key) > maxKeyBytes {
		return refuse(Invalid, "the key has %d bytes; the limit is %d", len(c.Key), maxKeyBytes)
	}
	if err := checkStamps(c.Stamp); err != nil {
		return err
	}
	known := named(w.Name).name(c.Key)
	if seq := key(m.store.get(triggerKeys, known)); seq != nil {
		m.reply.Run, m.reply.Known = m.header(seq.last()).ID(), true
		return nil
	}
	h := run.Header{Stamp: c.Stamp, Cause: run.ByTrigger, Params: c.Params}
	if c.NotBefore > m.now {
		h.NotBefore = c.NotBefore
	}
	l, err := m.request(w, h)
	if err != nil {
		return err
	}
	if c.Key != "" {
		m.store.put(triggerKeys, known, numbered(l.Seq))
		m.store.put(keysByRun, numbered(l.Seq), known)
	}
	m.reply.Run = l.ID()
	return nil
}

// checkStamps refuses a date that would not fit the keys of the store.
func checkStamps(stamps ...run.Stamp) error {
	for _, s := range stamps {
		if len(s.DS) > len(time.DateOnly) {
			return refuse(Invalid, "%.40q is not a date", s.DS)
		}
	}
	return nil
}

// maxKeyBytes bounds a trigger's key.
const maxKeyBytes = 1024

// request creates a run for someone who can be told no.
func (m *Machine) request(w *Workflow, h run.Header) (*liveRun, error) {
	if err := checkParams(w.Def, h.Params); err != nil {
		return nil, err
	}
	if reason := m.crowded(w, &h); reason != "" {
		return nil, refuse(Conflict, "%s was not started: %s", w.Name, reason)
	}
	if len(w.live) >= maxLive {
		return nil, refuse(Conflict, "%s was not started: it has %d runs that have not ended, which is the limit", w.Name, maxLive)
	}
	return m.create(w, h), nil
}
