package state

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

// Entry is one row of history: a run or a gap.
type Entry struct {
	Seq uint64      `json:"seq"`
	Run *run.Header `json:"run,omitempty"`
	Gap *Gap        `json:"gap,omitempty"`
}

// What stands in byWorkflow for an entry that is not a run that has ended.
const (
	gapMark  = "gap"
	liveMark = "live"
)

// present is the value of a key that says all by being there.
var present = []byte{1}

// enrol enters a new run in the indexes. Its header is read from memory until it ends.
func (m *Machine) enrol(w *Workflow, h *run.Header) {
	name := named(w.Name)
	m.store.put(historyBucket, numbered(h.Seq), present)
	m.store.put(numberBucket, name.number(h.Number), numbered(h.Seq))
	m.store.put(byWorkflow, name.number(h.Seq), []byte(liveMark))
	m.store.put(byTime, name.instant(h.Stamp.At).number(h.Seq), present)
	if w.Latest == nil {
		w.began(h)
	}
}

// archive stores a run that has ended.
func (m *Machine) archive(w *Workflow, r *run.Run) {
	name := named(w.Name)
	m.store.put(historyBucket, numbered(r.Seq), Encode(&Entry{Seq: r.Seq, Run: &r.Header}))
	m.store.put(bodyBucket, numbered(r.Seq), Encode(&r.Body))
	m.store.put(byWorkflow, name.number(r.Seq), []byte(r.State))
	m.store.put(byState, named(string(r.State)).number(r.Seq), present)
	if r.State == dag.Success {
		m.store.put(successByTime, name.instant(r.Stamp.At).number(r.Seq), []byte(r.Stamp.TS))
		m.store.put(successByDate, name.name(r.Stamp.DS).number(r.Seq), present)
	}
	if w.Latest.Seq == r.Seq {
		*w.Latest = r.Header
	}
	outcome := Outcome{Number: r.Number, State: r.State}
	if r.Started != 0 {
		outcome.Took = r.Finished.Sub(r.Started)
	}
	at, _ := slices.BinarySearchFunc(w.Recent, r.Number, func(o Outcome, n uint64) int { return cmp.Compare(n, o.Number) })
	w.Recent = slices.Insert(w.Recent, at, outcome)
	w.Recent = w.Recent[:min(len(w.Recent), recentOutcomes)]
	w.tally(&r.Header, +1)
	w.countVersion(r.Version, +1)
	w.countLogs(r, +1)
	m.ended.keep(r)
	note(&m.changes.Workflows, w.Name)
}

// unarchive takes back what archive said of a run that ended as h.
func (m *Machine) unarchive(w *Workflow, h *run.Header) {
	m.unindexEnded(w, h)
	m.store.put(historyBucket, numbered(h.Seq), present)
	m.store.put(byWorkflow, named(w.Name).number(h.Seq), []byte(liveMark))
	w.tally(h, -1)
}

// unindexEnded removes the records that a run has only once it has ended.
func (m *Machine) unindexEnded(w *Workflow, h *run.Header) {
	name := named(w.Name)
	m.ended.forget(h.Seq)
	if len(w.Logged) > 0 {
		w.countLogs(m.stored(h), -1)
	}
	w.countVersion(h.Version, -1)
	m.store.delete(bodyBucket, numbered(h.Seq))
	m.store.delete(byState, named(string(h.State)).number(h.Seq))
	m.store.delete(successByTime, name.instant(h.Stamp.At).number(h.Seq))
	m.store.delete(successByDate, name.name(h.Stamp.DS).number(h.Seq))
	w.Recent = slices.DeleteFunc(w.Recent, func(o Outcome) bool { return o.Number == h.Number })
}

// recentRuns keeps the last few ended runs that were used, so that reading the
// logs of a large run does not decode it once for each task.
type recentRuns [4]*run.Run

func (c *recentRuns) keep(r *run.Run) {
	copy(c[1:], c[:])
	c[0] = r
}

func (c *recentRuns) forget(seq uint64) {
	for i, r := range c {
		if r != nil && r.Seq == seq {
			c[i] = nil
		}
	}
}

func (m *Machine) entry(seq uint64) Entry {
	if l := m.live[seq]; l != nil {
		return Entry{Seq: seq, Run: &l.Header}
	}
	e := load[Entry](m.store, historyBucket, numbered(seq))
	if e == nil {
		panic(errMissing)
	}
	return *e
}

func (m *Machine) header(seq uint64) *run.Header { return m.entry(seq).Run }

// run returns a run with its tasks, whether or not it has ended.
func (m *Machine) run(seq uint64) *run.Run {
	if l := m.live[seq]; l != nil {
		return l.Run
	}
	for _, r := range m.ended {
		if r != nil && r.Seq == seq {
			return r
		}
	}
	if m.store.get(historyBucket, numbered(seq)) == nil {
		return nil
	}
	r := m.stored(m.header(seq))
	m.ended.keep(r)
	return r
}

// stored reads the tasks of a run that has ended.
func (m *Machine) stored(h *run.Header) *run.Run {
	body := load[run.Body](m.store, bodyBucket, numbered(h.Seq))
	if body == nil {
		panic(errMissing)
	}
	r := &run.Run{Header: *h, Body: *body}
	r.Bind(m.graphOf(m.workflows[r.Workflow], r.Version), world{m})
	return r
}

// find resolves a run's id, or a workflow's name to its latest run.
func (m *Machine) find(subject string) (seq uint64, err error) {
	name, number, isID := strings.Cut(subject, "@")
	w := m.workflows[name]
	switch {
	case w == nil:
		return 0, m.noWorkflow(name)
	case w.Latest == nil && w.LastNumber > 0:
		return 0, refuse(NotFound, "the runs of %s were removed, %s", name, w.KeepsOnly())
	case w.Latest == nil:
		return 0, refuse(NotFound, "%s has not run yet", name)
	case !isID:
		return w.Latest.Seq, nil
	}
	n, _ := strconv.ParseUint(number, 10, 64)
	if n == w.Latest.Number && m.live[w.Latest.Seq] != nil {
		return w.Latest.Seq, nil
	}
	if found := key(m.store.get(numberBucket, named(name).number(n))); found != nil {
		return found.last(), nil
	}
	if n > 0 && n <= w.LastNumber {
		return 0, refuse(NotFound, "%s was removed with its logs, %s", subject, w.KeepsOnly())
	}
	return 0, refuse(NotFound, "there is no run %q; the latest is %s", subject, w.Latest.ID())
}

// RunsBetween yields a workflow's runs that stand for a time from one instant
// to another, both included, in order of that time.
func (r *Reader) RunsBetween(workflow string, from, to dag.Instant) iter.Seq[*run.Header] {
	return func(yield func(*run.Header) bool) {
		name := named(workflow)
		end := name.instant(to).end()
		for k := range r.m.store.ascend(byTime, name, name.instant(from)) {
			if bytes.Compare(k, end) > 0 || !yield(r.m.header(k.last())) {
				return
			}
		}
	}
}

// GapsBefore yields a workflow's gaps that start no later than an instant, latest first.
func (r *Reader) GapsBefore(workflow string, at dag.Instant) iter.Seq[*Gap] {
	return func(yield func(*Gap) bool) {
		name := named(workflow)
		for k := range r.m.store.descend(gapsByTime, name, name.instant(at).end()) {
			if !yield(r.m.entry(k.last()).Gap) {
				return
			}
		}
	}
}
