package state

import (
	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

// Obstacle is what a run or a ready copy waits for. Its Kind says which of its
// other fields are set.
type Obstacle struct {
	Kind    ObstacleKind
	Run     *run.Header
	WaitFor *dag.WaitFor
	Agent   *Agent
	Task    *dag.Task
	Limit   int
	Since   dag.Instant
}

// ObstacleKind sorts obstacles.
type ObstacleKind int

// The obstacles of a run, then those of a ready copy.
const (
	NoObstacle    ObstacleKind = iota
	NotYet                     // Since is the time of a delayed trigger
	OtherWorkflow              // WaitFor
	EarlierRun                 // Run has the overlap slot, or the same tick

	ClusterHeld  // it was restored, and awaits a Release
	PoolFull     // Limit; unless that is 0, Run and Task of the oldest holder, Since when
	MaxTasks     // Limit
	ShareFull    // Limit, of its namespace
	NoAgent      // no member may take the task
	NoAbility    // those that match lack its ability; Agent is one of them
	NoFolder     // those that match lack its folder; Agent is one of them
	AgentAway    // Agent, the only one or one of those that may take it, is silent, draining or in trouble
	FilesOnAgent // Agent has the run's files, and is silent or no longer matches run_on
	NoSlot       // all that may take it are full; Agent is one of them
)

// RunObstacle says what a queued or waiting run waits for.
func (r *Reader) RunObstacle(h *run.Header) Obstacle {
	l := r.m.live[h.Seq]
	switch {
	case l == nil || l.State == dag.Running:
		return Obstacle{}
	case l.NotBefore != 0:
		return Obstacle{Kind: NotYet, Since: l.NotBefore}
	case l.State == dag.Waiting:
		return Obstacle{Kind: OtherWorkflow, WaitFor: r.m.awaited(l)}
	}
	ahead := l.twin()
	if ahead == nil {
		ahead = r.holder(l.flow)
	}
	if ahead == nil {
		ahead = l.flow.line[0].value
	}
	return Obstacle{Kind: EarlierRun, Run: &ahead.Header}
}

// holder searches a queue once, however many of its runs are asked about.
func (r *Reader) holder(w *Workflow) *liveRun {
	l, known := r.holders[w]
	if !known {
		if l = w.holder(); r.holders == nil {
			r.holders = map[*Workflow]*liveRun{}
		}
		r.holders[w] = l
	}
	return l
}

// TaskObstacle says what a ready copy waits for. With NoObstacle it is about to start.
func (r *Reader) TaskObstacle(h *run.Header, ref run.Ref) Obstacle {
	l := r.m.live[h.Seq]
	if l == nil || l.entries[ref] == nil || l.entries[ref].lane == nil {
		return Obstacle{}
	}
	e := l.entries[ref]
	placed := r.m.agentObstacle(e)
	switch pool := e.def().Pool; {
	case r.m.meta.Epoch.Held:
		return Obstacle{Kind: ClusterHeld}
	case placed.Kind != NoObstacle && placed.Kind != NoSlot:
	case r.m.poolFull(pool):
		return r.m.poolObstacle(pool)
	case r.m.shareFull(e.lane):
		return Obstacle{Kind: ShareFull, Limit: r.m.namespace(e.lane.key.namespace).Slots}
	case e.lane.runFull():
		return Obstacle{Kind: MaxTasks, Limit: l.Graph().Def.MaxTasks}
	}
	return placed
}

// StuckRun returns a workflow's oldest run with a ready copy that no agent can
// take as things stand, or with an attempt on a lost agent, or nil.
func (r *Reader) StuckRun(w *Workflow) (oldest *run.Header) {
	var placeable *lane // the copies of a run mostly share one
	stuck := func(e *entry) bool {
		if e.lane == nil || e.lane == placeable {
			return e.agent != nil && e.agent.Lost
		}
		if o := r.m.agentObstacle(e); o.Kind != NoObstacle && o.Kind != NoSlot {
			return true
		}
		placeable = e.lane
		return false
	}
	for _, l := range w.live {
		if oldest != nil && oldest.Seq < l.Seq {
			continue
		}
		for _, e := range l.entries {
			if stuck(e) {
				oldest = &l.Header
				break
			}
		}
	}
	return oldest
}

func (m *Machine) poolObstacle(pool string) Obstacle {
	o := Obstacle{Kind: PoolFull, Limit: m.poolSlots(pool)}
	var oldest *entry
	for _, e := range m.holders[pool] {
		if oldest == nil || e.token < oldest.token {
			oldest = e
		}
	}
	if oldest != nil {
		o.Run, o.Task, o.Since = &oldest.run.Header, oldest.def(), oldest.attempt().Started
	}
	return o
}

// agentObstacle returns the mildest obstacle among the agents that may take a copy.
func (m *Machine) agentObstacle(e *entry) Obstacle {
	def, bound := e.def(), e.lane.key.agent
	if def.Child != nil {
		return Obstacle{}
	}
	mildest := Obstacle{Kind: NoAgent}
	for _, a := range m.agents {
		o := Obstacle{Agent: a}
		switch {
		case bound == a.ID && e.copy().Agent == "" && (a.Silent || !def.RunOn.Matches(a.Name, a.Labels)):
			o.Kind = FilesOnAgent
		case bound != "" && bound != a.ID, a.Removed, !a.Role.Worker, !a.Serves(def.InNamespace()), !def.RunOn.Matches(a.Name, a.Labels):
			continue
		case !a.Can(def.Ability()):
			o.Kind = NoAbility
		case !a.Fits(def):
			o.Kind = NoFolder
		case !a.fitsAll(e.lane.needs):
			continue
		case a.Silent || a.Trouble != "" || a.Draining && bound == "":
			o.Kind = AgentAway
		case len(a.open) >= a.Slots:
			o.Kind = NoSlot
		default:
			return Obstacle{}
		}
		if o.Kind > mildest.Kind {
			mildest = o
		}
	}
	return mildest
}
