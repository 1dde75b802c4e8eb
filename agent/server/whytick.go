package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
	"example.com/sched/dag/run"
	"example.com/sched/dag/schedule"
	"example.com/sched/raftstore/state"
	"example.com/sched/tui/words"
)

// maxStretch bounds the runs and gaps that one outage is traced across, each way.
const maxStretch = 1000

// day returns the first and the last instant of a date.
func (t *timetable) day(date string) (start, end time.Time, err error) {
	if start, err = t.parse("--at", date, schedule.ParseTime); err == nil {
		end, err = schedule.ParseEnd(date, t.Zone())
	}
	return start, end, err
}

// moment reads a time, a date, or a time of day within the last 24 hours, as
// the span that it names.
func (t *timetable) moment(text string, now time.Time) (from, to time.Time, err error) {
	text = strings.TrimSpace(text)
	if hour, _, _ := strings.Cut(text, ":"); len(hour) > 2 {
		return t.day(text)
	}
	today := now.In(t.Zone())
	for _, day := range []time.Time{today, today.AddDate(0, 0, -1)} {
		if from, err = schedule.ParseTime(day.Format(time.DateOnly)+"T"+text, t.Zone()); err != nil {
			return from, from, fail(api.Invalid, "--at: %.80q is not a time; write it as 02:00, 2027-03-01 or 2027-03-01T02:00", text)
		}
		if !from.After(now) {
			break
		}
	}
	return from, from, nil
}

func (v *view) whyAt(w *state.Workflow, text string) (api.Why, error) {
	t := v.timetable(w.Name)
	from, to, err := t.moment(text, v.now)
	if err != nil {
		return api.Why{}, err
	}
	if to.After(from) {
		return v.whyDay(w, t, from, to)
	}
	at, open := dag.At(from), t.Unbounded()
	tick, hasTick := open.Prev(from.Add(time.Microsecond))
	onTick := hasTick && tick.Equal(from)
	// Ticks of an earlier schedule are known only by their records.
	if onTick || v.runAt(w.Name, at) != nil || at <= w.TimingSince && v.gapAt(w.Name, at) != nil {
		return v.whyTick(w, t, at), nil
	}
	// A time names its whole minute, or its second if it gives one.
	length := time.Minute
	if from.Second() != 0 {
		length = time.Second
	}
	for h := range v.RunsBetween(w.Name, at, at.Add(length)-1) {
		return v.whyRunID(h.ID()), nil
	}
	if next, ok := open.Next(from); ok && next.Sub(from) < length {
		return v.whyTick(w, t, dag.At(next)), nil
	}
	if w.Removed.RunWithin(at, at.Add(length)-1) && (!hasTick || at <= w.TimingSince) {
		return whyRemoved(w, t.clock(from, v.now)), nil
	}
	if g := v.gapWithin(w.Name, at, at.Add(length)-1); g != nil && !hasTick {
		return v.whyGap(w, t, g, 0), nil
	}
	why := api.Why{Answer: fmt.Sprintf("%s has no tick at %s (%s; %s)", w.Name, t.clock(from, v.now), t.words, t.Zone())}
	if hasTick {
		before := v.whyTick(w, t, dag.At(tick))
		why.Details, why.Repair, why.Run = append([]string{before.Answer}, before.Details...), before.Repair, before.Run
	}
	return why, nil
}

// gapAt returns the gap that covers an instant, or nil.
func (v *view) gapAt(workflow string, at dag.Instant) *state.Gap {
	return v.gapWithin(workflow, at, at)
}

// gapWithin returns the last gap that reaches into a span, or nil.
func (v *view) gapWithin(workflow string, from, to dag.Instant) *state.Gap {
	for g := range v.GapsBefore(workflow, to) {
		if g.To >= from {
			return g
		}
		break
	}
	return nil
}

func (v *view) whyTick(w *state.Workflow, t *timetable, at dag.Instant) api.Why {
	tick, name := at.Time(), capital(t.span(at, at, 1, v.now))
	h, g := v.runAt(w.Name, at), v.gapAt(w.Name, at)
	start, end := t.Bounds()
	switch fire := tick.Add(t.Offset()); {
	case h != nil:
		why := v.whyRunID(h.ID())
		why.Answer = name + " has a run. " + why.Answer
		if g != nil {
			why.Details = append(why.Details, "At its own time it "+g.Outcome())
		}
		return why
	case w.Removed.RunWithin(at, at):
		return whyRemoved(w, name)
	case g != nil:
		return v.whyGap(w, t, g, at)
	case t.Allowed(tick) && w.Removed.GapAt(at):
		return v.whyUnfilled(w, t, at, name+" did not run, and the record of why was removed, "+w.KeepsOnly())
	case !t.Allowed(tick):
		return api.Why{Answer: name + " does not run: " + (&state.Gap{Kind: state.GapCalendar}).Reason(), Repair: triggerCommand(t, at)}
	case !end.IsZero() && tick.After(end):
		return api.Why{Answer: name + " does not run: it is after end_at", Repair: triggerCommand(t, at)}
	case tick.Before(start) && fire.After(v.now):
		return api.Why{Answer: name + " will not run: it is before start_at"}
	case tick.Before(start):
		return v.whyUnfilled(w, t, at, name+" did not run: it is before start_at")
	case w.Deleted && at > w.Cursor:
		return api.Why{Answer: name + " does not run: the workflow was deleted"}
	case fire.After(v.now) && w.Paused:
		return api.Why{Answer: name + " will not run while the workflow is paused", Repair: command("resume", w.Name)}
	case fire.Sub(v.now) > state.Lead && at <= w.Cursor:
		return api.Why{Answer: name + " will not run: a wrong clock left the schedule in the future", Repair: command("resume", w.Name, "--reset")}
	case fire.After(v.now):
		return api.Why{Answer: fmt.Sprintf("%s is still to come: it fires at %s, %s", name, t.clock(fire, v.now), words.Ago(fire, v.now))}
	case at <= w.TimingSince:
		return v.whyUnfilled(w, t, at, name+" did not run: this schedule was applied later, at "+t.clock(w.TimingSince.Time(), v.now))
	case at > w.Cursor:
		return api.Why{Answer: name + " is due, and no leader has dealt with it yet", Repair: command("status")}
	}
	return v.whyUnfilled(w, t, at, name+" has no record, as when a wrong clock had moved the schedule past it")
}

func triggerCommand(t *timetable, at dag.Instant) string {
	return command("trigger", t.def.Name, "--at", t.exact(at))
}

// whyUnfilled is the answer about a past tick that has no run.
func (v *view) whyUnfilled(w *state.Workflow, t *timetable, at dag.Instant, answer string) api.Why {
	for _, b := range w.Backfills {
		if _, due := slices.BinarySearchFunc(b.Ticks, at, func(s run.Stamp, at dag.Instant) int { return cmp.Compare(s.At, at) }); due {
			return api.Why{Answer: answer, Details: []string{"The backfill " + b.ID + " is going to run it"}}
		}
	}
	return api.Why{Answer: answer, Repair: backfillCommand(t, at, at)}
}

// whyGap explains one tick of a gap, or with zero all of them.
func (v *view) whyGap(w *state.Workflow, t *timetable, g *state.Gap, at dag.Instant) api.Why {
	subject := t.span(g.From, g.To, g.Count, v.now)
	if at != 0 {
		subject = t.span(at, at, 1, v.now)
	}
	at = cmp.Or(at, g.To)
	why := v.whyUnfilled(w, t, at, capital(subject)+" "+g.Outcome())
	if why.Repair == "" {
		return why
	}
	all := v.stretch(w, t, g)
	switch first, ok := t.Unbounded().Next(all.From.Time().Add(-time.Microsecond)); {
	case g.Kind == state.GapCalendar || !ok || dag.At(first) > all.To:
		why.Repair = triggerCommand(t, at) // a backfill would find no tick here
		return why
	case all.Count > state.MaxBackfill:
		why.Details = append(why.Details, fmt.Sprintf("One backfill takes up to %d ticks, so this takes several", state.MaxBackfill))
	case g.From < w.TimingSince:
		why.Details = append(why.Details, "The schedule has changed since, and a backfill runs the ticks of the new one")
	}
	if why.Repair = backfillCommand(t, all.From, all.To); g.Kind == state.GapUnknown {
		why.Details = append(why.Details, "The backfill covers "+t.span(all.From, all.To, all.Count, v.now)+"; first look for what the old cluster did, since it would be done again")
	} else if all.Count > 1 {
		why.Details = append(why.Details, fmt.Sprintf("In all, %s did not run on time; the backfill runs those that still have no run", t.span(all.From, all.To, all.Count, v.now)))
	}
	if g.Kind == state.GapPaused && w.Paused {
		why.Details = append(why.Details, "It is still paused; to let later ticks run: `"+command("resume", w.Name)+"`")
	}
	return why
}

// stretch widens a gap to the whole outage that it is part of. Catching up
// leaves runs among the missed ticks, and may overfill the queue.
func (v *view) stretch(w *state.Workflow, t *timetable, g *state.Gap) state.Gap {
	all := *g
	if g.Kind != state.GapMissed && g.Kind != state.GapOverlap {
		return all
	}
	for _, way := range []struct {
		step func(time.Time) (time.Time, bool)
		edge func(*state.Gap) dag.Instant
	}{
		{t.Next, func(g *state.Gap) dag.Instant { return g.To }},
		{t.Prev, func(g *state.Gap) dag.Instant { return g.From }},
	} {
		at := way.edge(g)
		for range maxStretch {
			tick, ok := way.step(at.Time())
			if at = dag.At(tick); !ok {
				break
			}
			if next := v.gapAt(w.Name, at); next != nil && next.Kind != state.GapPaused {
				if at = way.edge(next); next.Kind != state.GapCalendar {
					all.From, all.To, all.Count = min(all.From, next.From), max(all.To, next.To), all.Count+next.Count
				}
			} else if h := v.runAt(w.Name, at); next != nil || h == nil || !madeLate(h, t) {
				break
			}
		}
	}
	return all
}

// madeLate reports whether a tick got its run by catching up.
func madeLate(h *run.Header, t *timetable) bool {
	return h.Cause == run.ByCatchup || h.Stamp.Next != 0 && h.Created >= h.Stamp.Next.Add(t.Offset())
}

// whyDay sums up the ticks and the runs of one day.
func (v *view) whyDay(w *state.Workflow, t *timetable, start, end time.Time) (api.Why, error) {
	from, to, open := dag.At(start), dag.At(end), t.Unbounded()
	newest := map[dag.Instant]*run.Header{}
	runs, date := v.runsBetween(w.Name, from, to), start.Format(time.DateOnly)
	if len(runs) == maxRunsRead {
		return api.Why{}, fail(api.Invalid, "%s has %d or more runs for that day; name a time, as in --at %sT02:00", w.Name, maxRunsRead, date)
	}
	for _, h := range runs {
		newest[h.Stamp.At] = h
	}
	runs = slices.DeleteFunc(runs, func(h *run.Header) bool { return newest[h.Stamp.At] != h })

	removed := w.Removed.RunWithin(from, to)
	if removed && len(runs) == 0 {
		return whyRemoved(w, date), nil
	}

	first, ticks := open.Next(start.Add(-time.Microsecond))
	ticks = ticks && !first.After(end)
	second, more := open.Next(first)
	switch lone := ticks && (!more || second.After(end)); {
	case lone && (len(runs) == 0 || newest[dag.At(first)] != nil), ticks && len(runs) == 0 && v.gapWithin(w.Name, from, to) == nil:
		return v.whyTick(w, t, dag.At(first)), nil
	case len(runs) == 1 && (lone || !ticks):
		return v.whyRunID(runs[0].ID()), nil
	}

	var why api.Why
	var failed, succeeded int
	for _, h := range runs {
		if h.State == dag.Success {
			succeeded++
		} else if h.State.Done() {
			if failed++; failed <= maxDetails {
				why.Details = append(why.Details, h.ID()+" "+ended(h.State, h.Reason))
			}
			why.Repair = cmp.Or(why.Repair, command("rerun", h.ID()))
		}
	}
	gaps, toFill := 0, false
	for g := range v.GapsBefore(w.Name, to) {
		if g.To < from {
			break
		}
		if newest[max(g.From, from)] != nil && newest[min(g.To, to)] != nil {
			continue
		}
		if gaps, toFill = gaps+1, toFill || g.Kind != state.GapCalendar; gaps <= maxDetails {
			why.Details = append(why.Details, capital(t.span(g.From, g.To, g.Count, v.now))+" "+g.Outcome())
		}
	}
	why.Answer = fmt.Sprintf("%s has %s for %s", w.Name, words.Count(len(runs), "run"), date)
	if len(runs) > 0 {
		why.Answer += fmt.Sprintf(", of which %d succeeded", succeeded)
	}
	if removed {
		why.Details = append(why.Details, "Other runs of that day were removed, "+w.KeepsOnly())
	}
	if gaps > 0 {
		why.Answer += ", and ticks that did not run"
	}
	if ticks && (toFill || failed > 1) {
		why.Repair = command("backfill", w.Name, "--from", date, "--to", date, "--redo", string(state.RedoFailed))
	} else if len(runs) == 0 {
		why.Repair = command("trigger", w.Name, "--ds", date)
	}
	return why, nil
}
