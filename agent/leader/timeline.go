package leader

import (
	"slices"
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
	"example.com/sched/dag/schedule"
	"example.com/sched/raftstore/state"
)

// timeline is all that decides what becomes of a workflow's next ticks.
type timeline struct {
	name     string
	def      *dag.Workflow // nil if the workflow was deleted
	revision uint64
	cursor   dag.Instant

	// timing is the oldest one with ticks to account for. If an edit has
	// replaced it, until says when.
	timing   dag.Timing
	schedule *schedule.Schedule
	until    time.Time

	paused              bool
	pausedAt, resumedAt time.Time
	unknownUntil        dag.Instant // see state.Epoch
	lastEnd             dag.Instant
	idle, booted        bool
	punctual            bool
	live                int
}

func timelineOf(w *state.Workflow) timeline {
	if w.Deleted {
		return timeline{name: w.Name}
	}
	t := timeline{
		name: w.Name, def: w.Def, revision: w.Revision, cursor: w.Cursor, timing: w.Def.Timing,
		paused: w.Paused, pausedAt: w.PausedAt.Time(), resumedAt: w.ResumedAt.Time(),
		lastEnd: w.LastEnd, idle: w.Idle(), booted: len(w.Boots) > 0, live: w.Live(), punctual: w.Punctual(),
	}
	if len(w.Former) > 0 {
		t.timing, t.until = w.Former[0].Timing, w.Former[0].Until.Time()
	}
	return t
}

const (
	// mostWalked and mostRuns bound one plan, so that a long outage of one
	// workflow does not hold up the others.
	mostWalked = 20_000
	mostRuns   = 500
	// mostLive is where catching up waits for the runs that it has made.
	mostLive = 5_000
)

// wake is when plan may next have something to say, or zero for never.
func (t *timeline) wake(now time.Time) time.Time {
	if t.booted {
		return now
	}
	tick, ok := t.first()
	switch fire := tick.Add(t.schedule.Offset()); {
	case !ok || !t.until.IsZero() && fire.After(t.until):
		return t.until
	case t.def.Catchup == dag.CatchupAll && t.live >= mostLive && t.late(tick, now):
		return now.Add(shortNap)
	case t.punctual:
		return fire.Add(-state.Lead)
	default:
		return fire
	}
}

// first returns the tick after the cursor. That of an @after counts from the
// end of the last run.
func (t *timeline) first() (time.Time, bool) {
	delay, after := t.schedule.Delay()
	if !after {
		return t.schedule.Next(t.cursor.Time())
	}
	tick := max(t.cursor, t.lastEnd).Add(delay).Time()
	start, end := t.schedule.Bounds()
	if tick.Before(start) {
		tick = start
	}
	return tick, t.idle && (end.IsZero() || !tick.After(end))
}

func (t *timeline) late(tick, now time.Time) bool {
	return now.Sub(tick.Add(t.schedule.Offset())) > t.def.LateLimit
}

// verdict is what becomes of one tick.
type verdict struct {
	tick time.Time
	gap  state.GapKind // empty if it runs
	late bool
}

// plan accounts for the ticks that have fired by now, for the first of them, or
// for one that is about to.
func (t *timeline) plan(now time.Time) (state.Due, bool) {
	due := state.Due{Workflow: t.name, Revision: t.revision, From: t.cursor, To: t.cursor}
	tick, ok := t.first()
	if fire := tick.Add(t.schedule.Offset()); ok && t.punctual && fire.After(now) && fire.Sub(now) <= state.Lead {
		now, due.Ahead = fire, dag.At(fire)
	}
	horizon, ended := now.Add(-t.schedule.Offset()), !t.until.IsZero() && !t.until.After(now)
	if ended {
		horizon = t.until // what waited only for its jitter runs now
	}
	verdicts, whole := t.walk(horizon, now)
	if t.def.Catchup == dag.CatchupLatest {
		verdicts = t.keepLatest(verdicts, whole)
	}
	for _, v := range verdicts {
		due.To, due.Steps = dag.At(v.tick), t.append(due.Steps, v)
	}
	if due.EndsFormer = ended && whole; due.EndsFormer {
		due.To = max(due.To, dag.At(t.until))
	}
	if t.booted {
		stamp := run.StampNow(t.schedule, now)
		due.Boot = &stamp
	}
	return due, len(due.Steps) > 0 || due.EndsFormer || t.booted
}

// walk judges the ticks up to horizon, and says whether it got there.
func (t *timeline) walk(horizon, now time.Time) (verdicts []verdict, whole bool) {
	tick, ok := t.first()
	if _, after := t.schedule.Delay(); after {
		if !ok || tick.After(horizon) {
			return nil, true
		}
		if t.late(tick, now) { // the pause was only longer; no tick was missed
			tick = horizon
		}
		return []verdict{t.judge(tick, tick)}, true
	}
	for runs := 0; ok && !tick.After(horizon); tick, ok = t.schedule.Next(tick) {
		if len(verdicts) == mostWalked || runs == mostRuns {
			return verdicts, false
		}
		v := t.judge(tick, now)
		if verdicts = append(verdicts, v); v.gap == "" && (!v.late || t.def.Catchup == dag.CatchupAll) {
			runs++
		}
	}
	return verdicts, true
}

func (t *timeline) judge(tick, now time.Time) verdict {
	v, fire := verdict{tick: tick, late: t.late(tick, now)}, tick.Add(t.schedule.Offset())
	switch {
	case fire.After(t.pausedAt) && (t.paused || !fire.After(t.resumedAt)):
		v.gap = state.GapPaused
	case !t.schedule.Allowed(tick):
		v.gap = state.GapCalendar
	case dag.At(fire) <= t.unknownUntil:
		v.gap = state.GapUnknown
	case v.late && t.def.Catchup == dag.CatchupNone:
		v.gap = state.GapMissed
	}
	return v
}

// keepLatest marks the late ticks as missed, but for the newest, or the newest
// of each date. If newer ones may follow, the last is left for the next plan.
func (t *timeline) keepLatest(verdicts []verdict, whole bool) []verdict {
	open := !whole && verdicts[len(verdicts)-1].late
	kept := ""
	for i, v := range slices.Backward(verdicts) {
		if !v.late || v.gap != "" {
			continue
		}
		group := "all"
		if t.def.UsesDS {
			group = v.tick.In(t.schedule.Zone()).Format(time.DateOnly)
		}
		if group == kept {
			verdicts[i].gap = state.GapMissed
		} else if open && kept == "" && i > 0 {
			verdicts = verdicts[:i]
		}
		kept = group
	}
	return verdicts
}

// append adds a verdict to the steps, where a stretch with one reason is one gap.
func (t *timeline) append(steps []state.Step, v verdict) []state.Step {
	if v.gap == "" {
		stamp := run.NewStamp(t.schedule, v.tick)
		if _, after := t.schedule.Delay(); after {
			stamp = run.StampNow(t.schedule, v.tick)
		}
		return append(steps, state.Step{Run: &stamp, Late: v.late})
	}
	gap := state.Gap{From: dag.At(v.tick), To: dag.At(v.tick), Count: 1, Kind: v.gap}
	if v.gap == state.GapMissed {
		gap.Detail = "catchup: " + string(t.def.Catchup)
	}
	if last := len(steps) - 1; last >= 0 && steps[last].Gap != nil && steps[last].Gap.Extend(&gap) {
		return steps
	}
	return append(steps, state.Step{Gap: &gap})
}
