package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/schedule"
)

// MaxLosses is how often a copy runs again because its agent vanished.
const MaxLosses = 3

// keptExcerpts is how many attempts of a copy keep their excerpt.
const keptExcerpts = 5

// Start opens an attempt of a Ready copy.
func (r *Run) Start(ref Ref, a Attempt) {
	c := r.Copy(ref)
	a.State = dag.Running
	c.State, c.Reason, c.Attempts = dag.Running, "", append(c.Attempts, a)
	if old := len(c.Attempts) - 1 - keptExcerpts; old >= 0 {
		c.Attempts[old].Excerpt = nil
	}
	r.Touch(ref)
}

// MaxOutputBytes bounds the outputs of all tasks of a run, which every agent holds in memory.
const MaxOutputBytes = 64 << 20

// reportable lists the states that a dag.Result may have.
var reportable = []dag.State{dag.Success, dag.Failed, dag.Timeout, dag.Stopped, dag.Lost, dag.Ready}

// Vet turns into a failure a success whose outputs the run has no room for, and
// a result with a state that no attempt can end in.
func (r *Run) Vet(result dag.Result) dag.Result {
	if !slices.Contains(reportable, result.State) {
		result.State, result.Reason = dag.Failed, fmt.Sprintf("its agent reported the state %.40q, which no attempt can end in", result.State)
	}
	if result.State == dag.Success && r.outputBytes+sizeOf(result.Outputs) > MaxOutputBytes {
		result.State = dag.Failed
		result.Reason = fmt.Sprintf("the outputs of the run would pass %d MiB; hand on the name of a file or a table instead", MaxOutputBytes>>20)
	}
	return result
}

func sizeOf(pairs []dag.Pair) (size int) {
	for _, p := range pairs {
		size += len(p.Name) + len(p.Value)
	}
	return size
}

// Finish closes the open attempt of a copy.
func (r *Run) Finish(ref Ref, result dag.Result, now dag.Instant) {
	r.Expire(now)
	c := r.Copy(ref)
	a := c.Last()
	if result.State == dag.Ready {
		r.takeBack(ref)
		r.advance(now)
		return
	}
	a.State, a.ExitCode, a.Reason, a.Excerpt = result.State, result.ExitCode, result.Reason, result.Excerpt
	a.Started, a.Finished = cmp.Or(result.Started, a.Started), cmp.Or(result.Finished, max(now, a.Started))
	a.Lease, a.Logged = Lease{}, result.Logged
	if len(result.Checkpoint) > 0 {
		c.Checkpoint = result.Checkpoint
	}
	switch {
	case result.State == dag.Success:
		c.Outputs, c.Checkpoint = result.Outputs, nil
		r.outputBytes += sizeOf(c.Outputs)
		r.Anchored = r.Anchored || a.Agent == r.Anchor && r.SharesFiles(ref.Task)
		r.endCopy(ref, dag.Success, "")
	case a.Stop != 0:
		state, reason := r.stopOutcome()
		if a.State != dag.Lost {
			a.State, a.Reason = state, reason
		}
		r.endCopy(ref, state, reason)
	case result.State == dag.Stopped:
		r.endCopy(ref, dag.Stopped, a.Reason)
	default:
		r.fail(ref, result.InDoubt, now)
	}
	r.advance(now)
}

// takeBack erases an attempt that never started.
func (r *Run) takeBack(ref Ref) {
	c := r.Copy(ref)
	a := *c.Last()
	c.Attempts = c.Attempts[:len(c.Attempts)-1]
	if r.Cause != ByReboot && slices.Contains(r.Homes, a.Agent) && !r.ranOn(a.Agent) {
		r.Leave(a.Agent)
	}
	if a.Stop != 0 {
		_, reason := r.stopOutcome()
		r.endCopy(ref, dag.Stopped, reason)
		return
	}
	r.schedule(ref, dag.Ready, c.Due, "")
}

// fail tries a copy again if its author allowed that, and else ends it.
func (r *Run) fail(ref Ref, inDoubt bool, now dag.Instant) {
	c, def := r.Copy(ref), r.Def(ref.Task)
	a := c.Last()
	reason := a.Reason
	switch {
	case inDoubt && !Reruns(def):
		reason += "; whether it committed is unknown, so it is not run again without on_lost: rerun"
	case a.State == dag.Lost:
		if c.Losses++; def.OnLost == dag.LostRerun && c.Losses <= MaxLosses {
			r.schedule(ref, dag.Ready, now, reason)
			return
		}
	case putOff(c, def, now):
		r.schedule(ref, dag.Retrying, now.Add(max(def.Retry.Base, minPutOff)), "not ready yet (exit 75)")
		return
	default:
		if exitedWith(a, dag.ExitLater) {
			reason = "still not ready (exit 75) after " + schedule.FormatDuration(def.WaitTimeout)
		}
		if c.Failures++; c.Failures <= def.Retry.Times && retriable(a, def.Retry) {
			r.schedule(ref, dag.Retrying, now.Add(def.Retry.Delay(c.Failures)), reason)
			return
		}
	}
	r.endCopy(ref, a.State, reason)
}

// minPutOff keeps a task that is not ready from spinning.
const minPutOff = 100 * time.Millisecond

func putOff(c *Copy, def *dag.Task, now dag.Instant) bool {
	if !exitedWith(c.Last(), dag.ExitLater) {
		return false
	}
	c.LaterSince = cmp.Or(c.LaterSince, now)
	return now.Sub(c.LaterSince) < def.WaitTimeout
}

func exitedWith(a *Attempt, code int) bool {
	return a.State == dag.Failed && a.ExitCode != nil && *a.ExitCode == code
}

func retriable(a *Attempt, retry dag.Retry) bool {
	return len(retry.OnExit) == 0 || a.State != dag.Failed || a.ExitCode == nil ||
		slices.Contains(retry.OnExit, *a.ExitCode)
}

// Reruns reports whether a task may run again when nobody knows how its attempt
// ended. A SQL task may have committed, so retries alone do not allow that.
func Reruns(def *dag.Task) bool {
	return def.OnLost == dag.LostRerun && (def.SQL == nil || def.OnLostExplicit)
}

// Wake makes a Retrying copy Ready.
func (r *Run) Wake(ref Ref, now dag.Instant) { r.schedule(ref, dag.Ready, now, r.Copy(ref).Reason) }

// Expire halts a run whose time is up.
func (r *Run) Expire(now dag.Instant) {
	if r.State == dag.Running && r.Deadline != 0 && now >= r.Deadline {
		reason := fmt.Sprintf("the run's timeout of %s passed", schedule.FormatDuration(r.graph.Def.Timeout))
		r.Abort(dag.Timeout, reason, Gently, now)
	}
}
