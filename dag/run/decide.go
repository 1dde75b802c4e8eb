package run

import (
	"fmt"
	"slices"

	"example.com/sched/dag"
	"example.com/sched/dag/cond"
)

// Begin starts a run, or continues one that a rerun or a mark reopened.
func (r *Run) Begin(now dag.Instant) {
	if r.Tasks == nil {
		r.Tasks = make([]Task, r.Total)
		for i := range r.Tasks {
			r.Tasks[i].State = dag.Pending
			r.Touch(Ref{i, Whole})
		}
		r.Started = now
	}
	r.State, r.Reason, r.Deadline = dag.Running, "", 0
	if timeout := r.graph.Def.Timeout; timeout > 0 {
		r.Deadline = now.Add(timeout)
	}
	r.resume(now)
}

// resume goes on after a change that may have touched any task.
func (r *Run) resume(now dag.Instant) {
	r.recount()
	if r.State != dag.Running {
		return
	}
	for i := range r.Tasks {
		if r.Tasks[i].waiting == 0 {
			r.due = append(r.due, i)
		}
	}
	r.advance(now)
}

// advance decides every task that is due, and ends the run after its last task.
func (r *Run) advance(now dag.Instant) {
	for at := 0; at < len(r.due); at++ {
		if i := r.due[at]; r.Tasks[i].State == dag.Pending {
			r.decide(i, now)
		}
	}
	r.due = r.due[:0]
	if r.Done == r.Total {
		r.conclude(now)
	}
}

func (r *Run) decide(i int, now dag.Instant) {
	t, def := &r.Tasks[i], r.Def(i)
	state, reason := r.verdict(i)
	if state == dag.UpstreamFailed && def.Hold {
		t.Reason = "held: " + reason
		r.Touch(Ref{i, Whole})
		return
	}
	// A rerun of some copies keeps the decisions that the others ran under.
	afresh := !slices.ContainsFunc(t.Copies, func(c Copy) bool { return c.State != dag.Pending })
	if state == dag.Running && afresh {
		state, reason = r.prepare(i)
	}
	if state != dag.Running {
		r.endTask(i, state, reason)
		return
	}
	t.State, t.Reason, t.open = dag.Running, "", 0
	for c := range t.Copies {
		if t.Copies[c].State == dag.Pending {
			t.open++
			r.schedule(Ref{i, c}, dag.Ready, now, "")
		}
	}
	if t.open == 0 {
		r.sumUp(i)
	}
}

// outcome is how an ended task counts for later tasks and for the run.
func (r *Run) outcome(i int) dag.State {
	switch state := r.Tasks[i].State; {
	case !state.Bad():
		return state
	case state != dag.UpstreamFailed && r.Def(i).AllowFailure:
		return dag.Success
	}
	return dag.Failed
}

// verdict applies `when`. Running means that the task is to run.
func (r *Run) verdict(i int) (dag.State, string) {
	when := r.Def(i).When
	if when == dag.AllDone || len(r.graph.deps[i]) == 0 {
		return dag.Running, ""
	}
	var succeeded, failed, skipped, stopped string
	for _, dep := range slices.Backward(r.graph.deps[i]) {
		switch id := r.Def(dep).ID; r.outcome(dep) {
		case dag.Success:
			succeeded = id
		case dag.Failed:
			failed = id
		case dag.Skipped:
			skipped = id
		default:
			stopped = id
		}
	}
	switch {
	case stopped != "":
		return dag.Stopped, stopped + " was stopped"
	case when == dag.AnyFailed && failed == "":
		return dag.Skipped, "nothing before it failed"
	case when == dag.AnyFailed, when == dag.AnySuccess && succeeded != "":
		return dag.Running, ""
	case failed != "":
		return dag.UpstreamFailed, failed + " did not succeed"
	case skipped != "" && when != dag.NoneFailed:
		return dag.Skipped, skipped + " was skipped"
	}
	return dag.Running, ""
}

// prepare applies `if` and makes the copies.
func (r *Run) prepare(i int) (dag.State, string) {
	if expr := r.Def(i).If; expr != "" {
		holds, err := cond.Eval(expr, r.lookup(i))
		if err != nil {
			return dag.Failed, fmt.Sprintf("if %s: %v", expr, err)
		}
		if !holds {
			return dag.Skipped, "the condition is false: " + expr
		}
	}
	if err := r.fanOut(i); err != nil {
		return dag.Failed, err.Error()
	}
	return dag.Running, ""
}

// schedule makes a copy Ready or Retrying.
func (r *Run) schedule(ref Ref, state dag.State, due dag.Instant, reason string) {
	c := r.Copy(ref)
	c.State, c.Due, c.Reason = state, due, reason
	r.Touch(ref)
}

func (r *Run) endCopy(ref Ref, state dag.State, reason string) {
	t, c := &r.Tasks[ref.Task], r.Copy(ref)
	c.State, c.Reason = state, reason
	r.Touch(ref)
	if t.open--; t.open == 0 {
		r.sumUp(ref.Task)
	}
}

// sumUp ends a task whose copies have all ended.
func (r *Run) sumUp(i int) {
	copies := r.Tasks[i].Copies
	if !r.Def(i).Copied() {
		r.endTask(i, copies[0].State, copies[0].Reason)
		return
	}
	worst, unwell := -1, 0
	for c := range copies {
		if state := copies[c].State; needsRerun(state) {
			unwell++
			if worst < 0 || state == dag.Stopped && copies[worst].State != dag.Stopped {
				worst = c
			}
		}
	}
	if worst < 0 {
		r.endTask(i, dag.Success, "")
		return
	}
	r.endTask(i, copies[worst].State, fmt.Sprintf("%d of %d copies did not succeed; %s: %s",
		unwell, len(copies), r.Name(Ref{i, worst}), copies[worst].Reason))
}

func needsRerun(s dag.State) bool { return s.Bad() || s == dag.Stopped }

func (r *Run) endTask(i int, state dag.State, reason string) {
	t := &r.Tasks[i]
	t.Passed = t.State == dag.Pending
	t.State, t.Reason, t.open = state, reason, 0
	for c := range t.Copies {
		if t.Copies[c].State == dag.Pending {
			t.Copies[c].State, t.Copies[c].Reason = state, reason
			r.Touch(Ref{i, c})
		}
	}
	r.Touch(Ref{i, Whole})
	r.Done++
	for _, next := range r.graph.next[i] {
		if r.Tasks[next].waiting--; r.Tasks[next].waiting == 0 {
			r.due = append(r.due, next)
		}
	}
}

// conclude ends a run whose tasks have all ended.
func (r *Run) conclude(now dag.Instant) {
	r.State, r.Finished, r.Deadline = r.Halt, max(now, r.Started), 0
	if r.Halt != "" {
		r.Halt = ""
		return
	}
	r.State, r.Reason = dag.Success, ""
	blame := 0
	for i := range r.Tasks {
		state, weight := r.outcome(i), 0
		switch {
		case state == dag.Stopped:
			weight = 3
		case r.Tasks[i].State == dag.UpstreamFailed:
			weight = 1
		case state == dag.Failed:
			weight = 2
		}
		if weight > blame {
			blame, r.State, r.Reason = weight, state, r.Def(i).ID+": "+r.Tasks[i].Reason
		}
	}
}
