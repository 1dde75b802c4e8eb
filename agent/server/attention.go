package server

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
	"example.com/sched/raftstore/state"
)

const (
	// missedFor is how long missed ticks call for attention unless they are backfilled.
	missedFor = 24 * time.Hour
	// gapsSearched bounds the search for them among gaps of other kinds.
	gapsSearched = 5
	// skewTolerated is how far a cursor may be ahead of this agent's clock.
	skewTolerated = time.Minute
)

// concern is a reason to look at a workflow, and the run or the gap that it is about.
type concern struct {
	text   string
	repair string
	run    string
	gap    *state.Gap
}

// concerns lists the reasons to look at a workflow, the most pressing first.
func (v *view) concerns(w *state.Workflow, t *timetable) (all []concern) {
	if v.Epoch().Held {
		all = append(all, concern{text: "nothing runs: " + clusterPaused, repair: resumeClusterCommand()})
	}
	if t.err != nil {
		all = append(all, concern{text: "this agent cannot read its schedule: " + t.err.Error()})
	}
	if ahead := max(w.Cursor, w.LastEnd).Time(); ahead.Sub(v.now) > skewTolerated && t.text != "" {
		all = append(all, concern{
			text:   "no tick runs before " + t.clock(ahead, v.now) + ": a wrong clock left its schedule in the future",
			repair: command("resume", w.Name, "--reset"),
		})
	}
	if r := v.stuckRun(w); r != nil {
		ref, _ := v.worstHoldup(r)
		all = append(all, concern{text: fmt.Sprintf("%s is stuck: %s %s", r.ID(), r.Name(ref), v.waits(r, ref)), run: r.ID()})
	}
	if h := v.lastFailure(w); h != nil {
		all = append(all, concern{text: h.ID() + " " + ended(h.State, h.Reason), run: h.ID()})
	}
	if problem := v.s.synced.Load().byWorkflow[w.Name]; problem != "" {
		all = append(all, concern{text: problem})
	}
	if g := v.droppedTicks(w); g != nil {
		all = append(all, concern{text: t.span(g.From, g.To, g.Count, v.now) + " " + g.Outcome(), gap: g})
	}
	return all
}

func (v *view) attention(w *state.Workflow, t *timetable) string {
	if all := v.concerns(w, t); all != nil {
		return all[0].text
	}
	return ""
}

func (s *Server) needingAttention(names []string) (found []string, err error) {
	err = s.visit(names, func(v *view, w *state.Workflow) {
		if !w.Deleted && v.attention(w, v.timetable(w.Name)) != "" {
			found = append(found, w.Name)
		}
	})
	return found, err
}

// stuckRun returns a run of a workflow that cannot go on by itself, or nil.
func (v *view) stuckRun(w *state.Workflow) *run.Run {
	if w.Running() == 0 {
		return nil
	}
	// A held task or a closed pool is not found so. It shows in the latest run,
	// once nothing else of that runs.
	stuck := v.StuckRun(w)
	h := cmp.Or(stuck, v.Latest(w))
	if h.State != dag.Running {
		return nil
	}
	r, _, err := v.Run(h.ID(), "")
	if err != nil || stuck == nil && underWay(r) {
		return nil
	}
	if _, kind := v.worstHoldup(r); kind < held {
		return nil
	}
	return r
}

// lastFailure returns the last run that ended, if it failed.
func (v *view) lastFailure(w *state.Workflow) *run.Header {
	if len(w.Recent) == 0 || !w.Recent[0].State.Bad() {
		return nil
	}
	if latest := v.Latest(w); latest.Number == w.Recent[0].Number {
		return latest
	}
	h, _ := v.Header(fmt.Sprint(w.Name, "@", w.Recent[0].Number))
	return h
}

// droppedTicks returns the gap that a run in the way is still causing, or else
// a recent outage's that no backfill has filled, or nil.
func (v *view) droppedTicks(w *state.Workflow) *state.Gap {
	if w.OpenGap != nil && w.Running() > 0 {
		if g := w.OpenGap.Gap; g.Kind == state.GapOverlap && (w.Def.Overlap != dag.OverlapSkip || g.Count > state.SkipsTolerated) {
			return g
		}
	}
	searched := 0
	for g := range v.GapsBefore(w.Name, math.MaxInt64) {
		if searched++; searched > gapsSearched || v.now.Sub(g.To.Time()) > missedFor {
			break
		}
		if (g.Kind == state.GapMissed || g.Kind == state.GapUnknown) && (v.runAt(w.Name, g.From) == nil || v.runAt(w.Name, g.To) == nil) {
			return g
		}
	}
	return nil
}

// runAt returns the newest run that stands for a time, or nil.
func (v *view) runAt(workflow string, at dag.Instant) (newest *run.Header) {
	for h := range v.RunsBetween(workflow, at, at) {
		newest = h
	}
	return newest
}
