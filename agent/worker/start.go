package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/sched/dag"
	"example.com/sched/exec"
	"example.com/sched/raftstore/state"
)

// start hands fresh claims to the keeper, or back to the cluster. They answer
// a command that was sent no earlier than sent.
func (w *worker) start(ctx context.Context, claims []state.Claim, sent exec.Uptime) {
	received := exec.Now()
	unleased := func(c state.Claim) bool { return c.Lease.Min > 0 && !w.lease.fresh(c.Lease.Min) }
	if slices.ContainsFunc(claims, unleased) {
		w.lease.renew(ctx)
	}
	jobs := make([]exec.Job, 0, len(claims))
	for _, claim := range claims {
		if unleased(claim) || !w.survey.has(claim.Task.Folder()) || !w.survey.can(claim.Task.Ability()) {
			w.outbox.results = append(w.outbox.results, dag.Result{Token: claim.Token, State: dag.Ready})
			continue
		}
		job, err := w.job(&claim, sent)
		if err != nil {
			w.outbox.results = append(w.outbox.results, w.unstartable(claim.Token, err))
			continue
		}
		if claim.Wait > 0 {
			job.NotBefore = received + exec.Uptime(claim.Wait)
		}
		w.running[claim.Token] = 0
		jobs = append(jobs, job)
	}
	if len(jobs) > 0 {
		w.keeper.Start(jobs...)
	}
}

// unstartable fails an attempt, unless the machine is at fault and says so.
func (w *worker) unstartable(token dag.Token, err error) dag.Result {
	if w.survey.found.Trouble = exec.Pressure(w.Dir); w.survey.found.Trouble != "" {
		return dag.Result{Token: token, State: dag.Ready}
	}
	now := dag.At(time.Now())
	return dag.Result{Token: token, State: dag.Failed, Started: now, Finished: now, Reason: err.Error()}
}

func (w *worker) job(claim *state.Claim, sent exec.Uptime) (exec.Job, error) {
	job := exec.Job{
		Token: claim.Token, Task: *claim.Task, Values: claim.Values, Agent: w.Profile.Name,
		IdempotencyKey: claim.Key, Checkpoint: claim.Checkpoint, Secrets: claim.Secrets, Wanted: claim.Wanted, Limit: claim.Limit,
		Log:   LogPath(w.Dir, w.cluster, claim.Run, claim.Token),
		Lease: keeperLease(claim, sent),
	}
	if claim.Fault != "" {
		return job, errors.New(claim.Fault)
	}
	if !job.Task.InRunFolder() {
		return job, nil
	}
	if err := enterRunFolder(&job.Task, runFolder(w.Dir, w.cluster, claim.Run), claim.Files); err != nil {
		return job, fmt.Errorf("cannot lay out the workflow's files: %w", err)
	}
	return job, nil
}

// keeperLease moves a lease onto the keeper's clock. It reads only the leader's
// wall clock, so skew cannot lengthen it.
func keeperLease(claim *state.Claim, sent exec.Uptime) exec.Lease {
	lease := claim.Lease
	if lease.Until == 0 {
		return exec.Lease{Min: lease.Max, Max: lease.Max}
	}
	return exec.Lease{Min: lease.Min, Max: lease.Max, Until: sent + exec.Uptime(lease.Until.Sub(claim.Now))}
}
