package state

import (
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

// Gap is a stretch of ticks that did not run, for one reason.
type Gap struct {
	Workflow string      `json:"workflow,omitempty"`
	From     dag.Instant `json:"from"`
	To       dag.Instant `json:"to"`
	Count    int         `json:"count"`
	Kind     GapKind     `json:"kind"`
	// Detail says which run was in the way, or which catch-up policy applied.
	Detail string `json:"detail,omitempty"`
}

// GapKind is the reason of a gap.
type GapKind string

// The reasons.
const (
	GapPaused   GapKind = "paused"
	GapOverlap  GapKind = "overlap"
	GapCalendar GapKind = "calendar"
	GapMissed   GapKind = "missed"
	GapUnknown  GapKind = "unknown" // see Epoch
)

// Reason says in words why the ticks did not run.
func (g *Gap) Reason() string {
	switch g.Kind {
	case GapPaused:
		return "the workflow was paused"
	case GapCalendar:
		return "the workflow's calendar leaves that day out"
	case GapUnknown:
		return "this cluster was restored or recovered, and does not know what the old one did then"
	case GapMissed:
		return "the scheduler was down or had no majority (" + g.Detail + ")"
	}
	return g.Detail
}

// Outcome ends a sentence that starts with the ticks.
func (g *Gap) Outcome() string {
	if g.Kind == GapUnknown {
		return "may not have run: " + g.Reason()
	}
	return "did not run: " + g.Reason()
}

// Extend adds the stretch that follows, if it has the same reason.
func (g *Gap) Extend(next *Gap) bool {
	if g.Kind != next.Kind || g.Detail != next.Detail || next.From <= g.To {
		return false
	}
	g.To, g.Count = next.To, g.Count+next.Count
	return true
}

func (m *Machine) ticks(c *Ticks) error {
	for i := range c.Due {
		due := &c.Due[i]
		switch w := m.workflows[due.Workflow]; {
		case w == nil || w.Deleted || w.Revision != due.Revision || w.Cursor != due.From:
		case due.Ahead <= m.now:
			m.account(w, due)
		case w.Punctual():
			m.accountAhead(w, due)
		}
	}
	return nil
}

// Lead is how long before its instant the tick of a Punctual workflow is
// committed. Its first tasks are claimed meanwhile, and wait in the keeper.
const Lead = 30 * time.Millisecond

// nowOr returns the instant of a tick that was committed ahead, if that is still
// to come. One that lies more than a second ahead comes of a wrong clock.
func (m *Machine) nowOr(instant dag.Instant) dag.Instant {
	if instant > m.now && instant.Sub(m.now) <= time.Second {
		return instant
	}
	return m.now
}

// Punctual reports whether a tick may be committed ahead: no run that ends
// before its instant could change what becomes of it.
func (w *Workflow) Punctual() bool {
	if w.Paused || len(w.Former)+len(w.Boots)+len(w.Def.WaitFor) > 0 {
		return false
	}
	limit := slots(w.Def)
	return limit == 0 || w.slotted+len(w.line) < limit
}

// accountAhead gives all that follows from a tick the time of that tick.
func (m *Machine) accountAhead(w *Workflow, due *Due) {
	m.settle()
	now := m.now
	m.now = due.Ahead
	m.account(w, due)
	m.settle()
	m.now = now
}

func (m *Machine) account(w *Workflow, due *Due) {
	w.Cursor = max(w.Cursor, due.To)
	note(&m.changes.Workflows, w.Name)
	for _, step := range due.Steps {
		switch {
		case step.Gap != nil:
			m.recordGap(w, *step.Gap)
		case step.Late:
			m.offer(w, run.Header{Stamp: *step.Run, Cause: run.ByCatchup, Patient: true})
		default:
			m.offer(w, run.Header{Stamp: *step.Run, Cause: run.BySchedule})
		}
		if step.Run != nil && len(w.Former) == 0 {
			w.NextTick = step.Run.Next
		}
	}
	if due.EndsFormer {
		w.Former, w.OpenGap = w.Former[1:], nil
		w.Revision++
	}
	if due.Boot != nil {
		m.runBoots(w, *due.Boot)
	}
}

func (m *Machine) runBoots(w *Workflow, stamp run.Stamp) {
	for _, agent := range w.Boots {
		if w.Paused {
			m.recordGap(w, Gap{From: stamp.At, To: stamp.At, Count: 1, Kind: GapPaused})
			continue
		}
		l := m.create(w, run.Header{Stamp: stamp, Cause: run.ByReboot, Patient: true})
		l.Homes = []string{agent}
	}
	w.Boots = nil
	w.Revision++
}

// offer makes a run that nobody asked for in person, or records why not.
func (m *Machine) offer(w *Workflow, h run.Header) {
	if reason := m.crowded(w, &h); reason != "" {
		m.recordGap(w, Gap{From: h.Stamp.At, To: h.Stamp.At, Count: 1, Kind: GapOverlap, Detail: reason})
		return
	}
	w.OpenGap = nil
	m.create(w, h)
}

func (m *Machine) recordGap(w *Workflow, gap Gap) {
	if w.OpenGap == nil || !w.OpenGap.Gap.Extend(&gap) {
		m.meta.LastSeq++
		gap.Workflow = w.Name
		w.OpenGap = &Entry{Seq: m.meta.LastSeq, Gap: &gap}
		m.store.put(byWorkflow, named(w.Name).number(w.OpenGap.Seq), []byte(gapMark))
		m.store.put(gapsByTime, named(w.Name).instant(gap.From).number(w.OpenGap.Seq), present)
	}
	m.store.put(historyBucket, numbered(w.OpenGap.Seq), Encode(w.OpenGap))
	m.alertOnGap(w, gap)
	note(&m.changes.Workflows, w.Name)
}
