package state

import (
	"maps"
	"slices"
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

// Reader queries the state inside Machine.View. Its errors are *Refusal.
type Reader struct {
	m       *Machine
	holders map[*Workflow]*liveRun // see holder
}

// Index is that of the last command applied. It is the Revision of what changed in it.
func (r *Reader) Index() uint64 { return r.m.meta.Index }

// Cluster is the cluster's id, or "" before Found.
func (r *Reader) Cluster() string { return r.m.meta.Cluster }

// Agents lists the members by name, and the removed ones among them.
func (r *Reader) Agents() []*Agent { return r.m.agents }

// Agent returns the agent with an id, or nil.
func (r *Reader) Agent(id string) *Agent { return r.m.agent(id) }

// SilenceDue reports whether a Silence of this length would change anything
// for an agent that is already Silent.
func (r *Reader) SilenceDue(agent string, silence time.Duration, now dag.Instant) bool {
	a := r.m.agent(agent)
	return a != nil && r.m.overdue(a, silence, now, false)
}

// Busy reports whether an agent has open attempts, or runs or copies that keep to it.
func (r *Reader) Busy(agent string) bool {
	for _, l := range r.m.live {
		if l.State == dag.Running && slices.Contains(l.Homes, agent) {
			return true
		}
	}
	for k := range r.m.lanes {
		if k.agent == agent {
			return true
		}
	}
	a := r.m.agent(agent)
	return a != nil && len(a.open) > 0
}

// Workflows lists the workflows by name, and the deleted ones among them.
func (r *Reader) Workflows() []*Workflow { return r.m.sortedWorkflows() }

// Workflow returns a workflow that is in force.
func (r *Reader) Workflow(name string) (*Workflow, error) { return r.m.workflow(name) }

// Remembered is Workflow, but also returns one that was deleted.
func (r *Reader) Remembered(name string) (*Workflow, error) {
	if w := r.m.workflows[name]; w != nil {
		return w, nil
	}
	return nil, r.m.noWorkflow(name)
}

// Remembers reports whether Remembered would find a workflow.
func (r *Reader) Remembers(name string) bool { return r.m.workflows[name] != nil }

// Version returns a definition, or nil.
func (r *Reader) Version(workflow string, version int) *Version {
	if w := r.m.workflows[workflow]; w != nil && w.Version == version {
		// The definition is at hand, and may be megabytes to decode.
		stored := load[struct {
			AppliedAt dag.Instant `json:"applied_at"`
		}](r.m.store, versionBucket, named(workflow).number(uint64(version)))
		if stored != nil {
			return &Version{Def: *w.Def, AppliedAt: stored.AppliedAt}
		}
	}
	return r.m.version(workflow, version)
}

// Latest returns the run that a workflow's name stands for, or nil: the newest
// that has begun or waits for another workflow, else the first that is queued.
func (r *Reader) Latest(w *Workflow) *run.Header {
	if w.Latest == nil {
		return nil
	}
	if l := r.m.live[w.Latest.Seq]; l != nil {
		return &l.Header
	}
	return w.Latest
}

// Header returns a run, by its id or its workflow's name, without its tasks.
func (r *Reader) Header(subject string) (*run.Header, error) {
	seq, err := r.m.find(subject)
	if err != nil {
		return nil, err
	}
	return r.m.header(seq), nil
}

// Run returns a run, by its id or its workflow's name, and the task or copy
// that is named, unless task is empty.
func (r *Reader) Run(subject, task string) (*run.Run, run.Ref, error) {
	return r.m.findRun(subject, task)
}

// Backfill returns the backfill with an id, or nil.
func (r *Reader) Backfill(id string) *Filling {
	_, b := r.m.findBackfill(id)
	return b
}

// Plan says what an Apply would do.
func (r *Reader) Plan(c *Apply) ([]Planned, error) { return r.m.plan(c) }

// PlanRerun lists the tasks and copies that a Rerun would redo.
func (r *Reader) PlanRerun(c *Rerun) ([]string, error) {
	planned, redo, err := r.m.planRerun(c)
	if err != nil {
		return nil, err
	}
	return redoneTasks(planned, redo), nil
}

// PlanBackfill returns a backfill as it would start.
func (r *Reader) PlanBackfill(c *Backfill) (*Filling, error) {
	_, b, err := r.m.planBackfill(c)
	return b, err
}

// Load is how much is going on.
type Load struct {
	Workflows, Runs, Running, Ready int
}

// Load counts the workflows, the live runs, the open attempts and the ready copies.
func (r *Reader) Load() Load {
	load := Load{Runs: len(r.m.live), Running: len(r.m.attempts), Ready: r.m.ready}
	for _, w := range r.m.workflows {
		if !w.Deleted {
			load.Workflows++
		}
	}
	return load
}

// NextTimer is when an Advance is next due, or zero.
func (r *Reader) NextTimer() (next dag.Instant) {
	if len(r.m.timers) > 0 {
		next = r.m.timers[0].rank.at
	}
	for _, p := range r.m.fronts {
		if at := r.m.courtesyEnds(p.value); at != 0 && (next == 0 || at < next) {
			next = at
		}
	}
	return r.m.orAlarm(next)
}

// Claimable reports whether an agent would get a task if it asked.
func (r *Reader) Claimable(a *Agent) bool { return r.m.next(a) != nil }

// Stops returns the open attempts of an agent that were asked to end.
func (r *Reader) Stops(a *Agent) map[dag.Token]run.Stop {
	if len(a.stopping) == 0 {
		return nil
	}
	return maps.Clone(a.stopping)
}

// Definitions changes whenever a definition may have.
func (r *Reader) Definitions() int { return r.m.definitions }

// Needs lists the folders that tasks need, sorted, and says whether one of the
// tasks needs a container engine.
func (r *Reader) Needs() (paths []string, engine bool) {
	folders, seen := map[string]bool{}, map[*dag.Workflow]bool{}
	add := func(def *dag.Workflow) {
		for i := 0; i < len(def.Tasks) && !seen[def]; i++ {
			folders[def.Tasks[i].Folder()] = true
			engine = engine || def.Tasks[i].Docker != nil
		}
		seen[def] = true
	}
	for _, w := range r.m.workflows {
		if !w.Deleted {
			add(w.Def)
		}
	}
	for _, l := range r.m.live {
		add(l.Graph().Def)
	}
	delete(folders, "")
	return slices.Sorted(maps.Keys(folders)), engine
}
