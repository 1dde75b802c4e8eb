package leader

import (
	"container/heap"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/schedule"
	"example.com/sched/raftstore/state"
)

// Ticks accounts for every tick of every workflow. It starts from the cursors
// in the replicated state, so catching up and failing over are the same thing.
func Ticks(ctx context.Context, machine *state.Machine, proposer Proposer, logger *slog.Logger) {
	t := newTicker(machine, logger, time.Now, func(ticks *state.Ticks) {
		propose(ctx, proposer, logger, "ticks", state.Command{Ticks: ticks})
	})
	defer t.changes.Close()
	for ctx.Err() == nil && t.err == nil {
		if !t.turn() {
			sleep(ctx, t.next(), t.changes.C)
		}
	}
}

type ticker struct {
	machine *state.Machine
	changes *state.Subscription
	logger  *slog.Logger
	now     func() time.Time
	commit  func(*state.Ticks)

	alarms  map[string]*alarm
	waiting alarmHeap
	err     error // the machine was closed
}

func newTicker(machine *state.Machine, logger *slog.Logger, now func() time.Time, commit func(*state.Ticks)) *ticker {
	t := &ticker{machine: machine, changes: machine.SubscribeTimings(), logger: logger, now: now, commit: commit, alarms: map[string]*alarm{}}
	t.read(nil, true)
	return t
}

// turn commits the ticks that are due, and reports whether more may be.
func (t *ticker) turn() bool {
	if changed := t.changes.Take(); changed.All || len(changed.Timings) > 0 {
		t.read(slices.Collect(maps.Keys(changed.Timings)), changed.All)
	}
	names, due := t.due(t.now())
	if len(due) > 0 {
		t.commit(&state.Ticks{Due: due})
	}
	if len(names) > 0 {
		t.read(names, false)
	}
	return len(names) > 0
}

// alarm says when a workflow is next to be planned.
type alarm struct {
	timeline
	wake  time.Time
	place int // in the heap, or -1
}

// read brings some alarms, or all, up to date with the replica.
func (t *ticker) read(names []string, all bool) {
	var read []timeline
	var epoch state.Epoch
	var format int
	t.err = t.machine.View(func(r *state.Reader) error {
		epoch, format = r.Epoch(), r.Format()
		if all {
			for _, w := range r.Workflows() {
				read = append(read, timelineOf(w))
			}
			return nil
		}
		for _, name := range names {
			if w, err := r.Remembered(name); err == nil {
				read = append(read, timelineOf(w))
			}
		}
		return nil
	})
	now := t.now()
	for _, line := range read {
		line.unknownUntil, line.punctual = epoch.UnknownUntil, line.punctual && format >= state.FormatAhead
		t.set(line, now)
	}
}

func (t *ticker) set(line timeline, now time.Time) {
	if c := t.alarms[line.name]; c != nil {
		if delete(t.alarms, line.name); c.place >= 0 {
			heap.Remove(&t.waiting, c.place)
		}
		if c.def == line.def && c.revision == line.revision {
			line.schedule = c.schedule
		}
	}
	if line.def == nil {
		return
	}
	if line.schedule == nil {
		var err error
		if line.schedule, err = schedule.Compile(line.name, line.timing); err != nil {
			t.logger.Error("cannot read a schedule, so it does not tick while this agent leads", "workflow", line.name, "reason", err)
			return
		}
	}
	c := &alarm{timeline: line, wake: line.wake(now), place: -1}
	if t.alarms[line.name] = c; !c.wake.IsZero() {
		heap.Push(&t.waiting, c)
	}
}

// commandSteps is about the most runs and gaps of one command. A small command
// lets the first tasks of a crowded instant start while the rest are committed.
const commandSteps = 256

// due plans the workflows whose time has come.
func (t *ticker) due(now time.Time) (names []string, due []state.Due) {
	for steps := 0; steps < commandSteps && len(t.waiting) > 0 && !t.waiting[0].wake.After(now); {
		c := heap.Pop(&t.waiting).(*alarm)
		names = append(names, c.name)
		if plan, ok := c.plan(dag.At(now).Time()); ok {
			due = append(due, plan)
			steps += len(plan.Steps)
		}
	}
	return names, due
}

func (t *ticker) next() time.Time {
	if len(t.waiting) == 0 {
		return time.Time{}
	}
	return t.waiting[0].wake
}

// alarmHeap has the alarm that wakes first on top.
type alarmHeap []*alarm

func (h alarmHeap) Len() int           { return len(h) }
func (h alarmHeap) Less(i, j int) bool { return h[i].wake.Before(h[j].wake) }

func (h alarmHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *alarmHeap) Push(x any) {
	c := x.(*alarm)
	c.place, *h = len(*h), append(*h, c)
}

func (h *alarmHeap) Pop() any {
	c := (*h)[len(*h)-1]
	c.place, *h = -1, (*h)[:len(*h)-1]
	return c
}
