package state

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

// Workflow is a definition in force and what the cluster remembers about it.
type Workflow struct {
	Name    string `json:"name"`
	Version int    `json:"version"`
	// Def always names its zone.
	Def     *dag.Workflow `json:"-"`
	Deleted bool          `json:"deleted,omitempty"`
	Zone    string        `json:"zone,omitempty"` // of the first apply

	// Paused ticks are those that fire after PausedAt and, unless it is still
	// Paused, no later than ResumedAt.
	Paused    bool        `json:"paused,omitempty"`
	PausedAt  dag.Instant `json:"paused_at,omitempty"`
	ResumedAt dag.Instant `json:"resumed_at,omitempty"`

	// Every tick up to Cursor is accounted for. Revision grows with every other
	// change that bears on ticks. TimingSince is when the timing came into force.
	Cursor      dag.Instant `json:"cursor"`
	Revision    uint64      `json:"revision"`
	TimingSince dag.Instant `json:"timing_since"`
	NextTick    dag.Instant `json:"next_tick,omitempty"` // as of the last tick that ran
	// Former lists the timings whose last ticks are still to be accounted for.
	Former []Former `json:"former,omitempty"`
	// Boots lists the agents that are owed their @reboot run.
	Boots []string `json:"boots,omitempty"`

	LastNumber uint64      `json:"last_number,omitempty"`
	Latest     *run.Header `json:"latest,omitempty"` // read it through Reader.Latest
	Recent     []Outcome   `json:"recent,omitempty"` // newest first
	LastEnd    dag.Instant `json:"last_end,omitempty"`
	// Of the runs that have ended, backfills aside, NewestEnded has the highest
	// number. It ended at NewestEnd, and LastWell says that it succeeded.
	NewestEnded uint64      `json:"newest_ended,omitempty"`
	NewestEnd   dag.Instant `json:"newest_end,omitempty"`
	LastWell    bool        `json:"last_well,omitempty"`
	// OpenGap is the gap that the last tick fell in, if it did.
	OpenGap *Entry `json:"open_gap,omitempty"`

	LastBackfill int        `json:"last_backfill,omitempty"`
	Backfills    []*Filling `json:"backfills,omitempty"` // oldest first

	DeletedAt dag.Instant     `json:"deleted_at,omitempty"`
	Stored    []storedVersion `json:"stored,omitempty"` // oldest first
	Removed   Removed         `json:"removed,omitzero"`
	Logged    []TaskLogs      `json:"logged,omitempty"` // by task

	graph *run.Graph
	roster
}

// Former is a timing that held until an edit.
type Former struct {
	Timing dag.Timing  `json:"timing"`
	Until  dag.Instant `json:"until"`
}

// Outcome is how a run ended.
type Outcome struct {
	Number uint64        `json:"number"`
	State  dag.State     `json:"state"`
	Took   time.Duration `json:"took"`
}

// recentOutcomes is the length of Workflow.Recent.
const recentOutcomes = 20

// Version is a stored definition.
type Version struct {
	Def       dag.Workflow `json:"def"`
	AppliedAt dag.Instant  `json:"applied_at"`
}

func (m *Machine) version(name string, version int) *Version {
	return load[Version](m.store, versionBucket, named(name).number(uint64(version)))
}

// graphOf shares the graph among the runs of one version.
func (m *Machine) graphOf(w *Workflow, version int) *run.Graph {
	if version == w.Version {
		if w.graph == nil {
			w.graph = run.NewGraph(w.Def)
		}
		return w.graph
	}
	if w.older == nil || w.olderVersion != version {
		w.older, w.olderVersion = run.NewGraph(&m.version(w.Name, version).Def), version
	}
	return w.older
}

func (m *Machine) workflow(name string) (*Workflow, error) {
	w := m.workflows[name]
	if w == nil || w.Deleted {
		return nil, m.noWorkflow(name)
	}
	return w, nil
}

// Planned is what an Apply does to one workflow. Old is nil for a new one and
// New for one that is deleted; if nothing changes they are the same pointer.
type Planned struct {
	Name     string
	Old, New *dag.Workflow
	Version  int // afterwards
}

// plan checks an Apply.
func (m *Machine) plan(c *Apply) ([]Planned, error) {
	var plan []Planned
	for _, def := range c.Definitions {
		p := Planned{Name: def.Name, New: &def, Version: 1}
		zone := c.Zone
		if w := m.workflows[def.Name]; w != nil {
			if p.Version = w.Version + 1; !w.Deleted {
				p.Old, zone = w.Def, w.Zone
			}
		}
		def.Timing.Timezone = cmp.Or(def.Timing.Timezone, zone, "UTC")
		if p.Old != nil && p.Old.Source == p.New.Source && bytes.Equal(Encode(p.Old), Encode(p.New)) {
			p.New, p.Version = p.Old, p.Version-1
		}
		plan = append(plan, p)
	}
	for _, name := range c.Delete {
		w, err := m.workflow(name)
		if err != nil {
			return nil, err
		}
		plan = append(plan, Planned{Name: name, Old: w.Def, Version: w.Version})
	}
	named := map[string]bool{}
	for _, p := range plan {
		if named[p.Name] {
			return nil, refuse(Invalid, "workflow %q is named twice in one change", p.Name)
		}
		named[p.Name] = true
	}
	return plan, m.checkLinks(plan)
}

func (m *Machine) apply(c *Apply) error {
	plan, err := m.plan(c)
	if err != nil {
		return err
	}
	for _, p := range plan[:len(c.Definitions)] {
		m.reply.Versions = append(m.reply.Versions, p.Version)
	}
	// In the order of the keys, inserts go to the end of bbolt's open pages.
	slices.SortFunc(plan, func(a, b Planned) int { return cmp.Compare(a.Name, b.Name) })
	for _, p := range plan {
		switch {
		case p.New == nil:
			m.delete(m.workflows[p.Name])
		case p.New != p.Old:
			m.define(p, c.Zone)
		}
		m.alertOnDefinition(p)
	}
	m.definitions++
	m.linkFollowers()
	return nil
}

func (m *Machine) define(p Planned, zone string) {
	w := m.workflows[p.Name]
	if w == nil {
		w = &Workflow{Name: p.Name}
		m.workflows[p.Name], m.byName = w, nil
	}
	switch {
	case p.Old == nil:
		w.Deleted, w.Zone, w.Cursor, w.TimingSince = false, zone, max(w.Cursor, m.now), m.now
		w.Paused, w.PausedAt, w.ResumedAt = p.New.Paused, 0, 0
	case !bytes.Equal(Encode(&p.Old.Timing), Encode(&p.New.Timing)):
		w.Former = append(w.Former, Former{Timing: p.Old.Timing, Until: m.now})
		w.TimingSince, w.NextTick = m.now, 0
	}
	w.Version, w.Def, w.graph = p.Version, p.New, nil
	m.store.put(versionBucket, named(w.Name).number(uint64(w.Version)), Encode(&Version{Def: *w.Def, AppliedAt: m.now}))
	w.noteVersion(m.now)
	m.retime(w)
	m.nudge(w)
	for _, l := range w.runs(dag.Waiting) {
		m.refresh(l)
		m.stopWaiting(l)
	}
}

// delete lets the runs that have begun end, and starts no others.
func (m *Machine) delete(w *Workflow) {
	const reason = "the workflow was deleted"
	w.Deleted, w.Former, w.Boots, w.OpenGap, w.NextTick = true, nil, nil, nil, 0
	w.DeletedAt = m.now
	for _, b := range w.Backfills {
		b.stop()
	}
	for _, l := range w.runs(dag.Queued, dag.Waiting) {
		m.abort(l, dag.Stopped, reason, run.Gently)
	}
	m.retime(w)
}

// retime voids the ticks that the leader planned before this command.
func (m *Machine) retime(w *Workflow) {
	w.Revision++
	note(&m.changes.Timings, w.Name)
	note(&m.changes.Workflows, w.Name)
}

func (m *Machine) pause(c *Pause) error {
	w, err := m.workflow(c.Workflow)
	if err != nil {
		return err
	}
	switch {
	case c.Paused && !w.Paused:
		w.PausedAt = m.now
	case !c.Paused && w.Paused:
		w.ResumedAt = m.now
	}
	w.Paused = c.Paused
	if c.Reset {
		w.Cursor, w.LastEnd = min(w.Cursor, m.nowOr(w.Cursor)), min(w.LastEnd, m.now)
		w.PausedAt, w.ResumedAt = min(w.PausedAt, m.now), min(w.ResumedAt, m.now)
		for i := range w.Former {
			w.Former[i].Until = min(w.Former[i].Until, m.now)
		}
	}
	m.retime(w)
	return nil
}

// sortedWorkflows returns a list that is shared until a workflow comes or goes.
func (m *Machine) sortedWorkflows() []*Workflow {
	if m.byName == nil {
		m.byName = slices.SortedFunc(maps.Values(m.workflows), func(a, b *Workflow) int { return cmp.Compare(a.Name, b.Name) })
	}
	return m.byName
}
