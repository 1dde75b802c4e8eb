package server

import (
	"context"
	"slices"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

func (v *view) summary(h *run.Header) api.Run {
	reason := v.reason(h)
	return api.Run{
		ID: h.ID(), Workflow: h.Workflow, State: h.State, ScheduledFor: h.Stamp.At.Time().In(v.timetable(h.Workflow).Zone()),
		StartedAt: optionalTime(h.Started), FinishedAt: optionalTime(h.Finished), DS: h.Stamp.DS,
		Cause: string(h.Cause), Origin: h.Origin, Version: h.Version, Params: slices.Clone(h.Params),
		Reason: reason, Stuck: reason != "" && v.atStandstill(h), Done: h.Done, Total: h.Total,
	}
}

// freshReasons is how many ready tasks a partial answer repeats: what they
// wait for changes without a new revision.
const freshReasons = 16

func (s *Server) run(c *call, _ none) (api.RunDetail, error) {
	number, err := c.number("since")
	if err != nil {
		return api.RunDetail{}, err
	}
	return look(s, func(v *view) (api.RunDetail, error) {
		only := c.URL.Query().Get("task")
		r, ref, err := v.Run(c.PathValue("run"), only)
		if err != nil {
			return api.RunDetail{}, err
		}
		if only != "" {
			return api.RunDetail{Run: v.summary(&r.Header), Tasks: []api.Task{v.task(r, ref, 0)}}, nil
		}
		since := uint64(number)
		if r.Tasks == nil || since > v.Index() || c.PathValue("run") != r.ID() {
			since = 0
		}
		detail := api.RunDetail{Run: v.summary(&r.Header), Tasks: []api.Task{}, Partial: since > 0}
		if r.Tasks != nil { // until then, the run may yet take a definition with other tasks
			detail.Revision = v.Index()
		}
		if since == 0 {
			detail.Tasks = make([]api.Task, 0, r.Total)
		}
		ready := 0
		for i := range r.Total {
			if since > 0 && r.Tasks[i].Revision <= since {
				if ready == freshReasons || r.Tasks[i].Shown() != dag.Ready {
					continue
				}
				ready++
			}
			detail.Tasks = append(detail.Tasks, v.task(r, run.Ref{Task: i, Copy: run.Whole}, since))
		}
		return detail, nil
	})
}

// taskState is also right for a run that has not begun.
func taskState(r *run.Run, task int) dag.State {
	switch {
	case r.Tasks != nil:
		return r.Tasks[task].Shown()
	case r.State.Done():
		return dag.Stopped
	}
	return dag.Pending
}

// task returns a task with the copies that ref covers, if they changed after a revision.
func (v *view) task(r *run.Run, ref run.Ref, since uint64) api.Task {
	i, def := ref.Task, r.Def(ref.Task)
	task := api.Task{Attempts: []api.Attempt{}}
	if r.Tasks != nil {
		t := &r.Tasks[i]
		if !def.Copied() && len(t.Copies) == 1 {
			task = v.copy(r, run.Ref{Task: i})
		}
		for c := 0; def.Copied() && c < len(t.Copies); c++ {
			if task.CopyCount++; (ref.Copy == run.Whole || ref.Copy == c) && (since == 0 || t.Copies[c].Revision > since) {
				task.Copies = append(task.Copies, v.copy(r, run.Ref{Task: i, Copy: c}))
			}
		}
		task.Reason = v.taskReason(r, i)
	}
	task.ID, task.State, task.Type, task.DependsOn, task.AllowFailure = def.ID, taskState(r, i), def.Type(), def.DependsOn, def.AllowFailure
	return task
}

func (v *view) copy(r *run.Run, ref run.Ref) api.Task {
	c := r.Copy(ref)
	task := api.Task{
		ID: r.Name(ref), State: c.Shown(), Attempts: make([]api.Attempt, len(c.Attempts)),
		Reason: c.Reason, Item: c.Item, Outputs: slices.Clone(c.Outputs),
	}
	if c.State == dag.Retrying {
		task.RetryAt = optionalTime(c.Due)
	} else {
		task.ReadyAt = optionalTime(c.Due)
	}
	for n := range c.Attempts {
		a := &c.Attempts[n]
		task.Attempts[n] = api.Attempt{
			Number: n + 1, Agent: v.agentName(a.Agent), State: a.State, Token: a.Token,
			StartedAt: optionalTime(a.Started), FinishedAt: optionalTime(a.Finished),
			Reason: a.Reason, Excerpt: string(a.Excerpt), Note: a.Note, Child: a.Child,
			Stopping: a.Stop != 0 && a.Finished == 0,
		}
		if a.ExitCode != nil {
			task.Attempts[n].ExitCode = new(*a.ExitCode)
		}
	}
	return task
}

func (s *Server) wait(c *call, _ none) (api.Run, error) {
	ctx, done := s.whileOpen(c.Context())
	defer done()
	for id := c.PathValue("run"); ; {
		var ended <-chan struct{}
		summary, err := look(s, func(v *view) (api.Run, error) {
			h, err := v.Header(id)
			if err != nil {
				return api.Run{}, err
			}
			if id, ended = h.ID(), v.Ended(h.Seq); ended != nil {
				return api.Run{}, nil
			}
			return v.summary(h), nil
		})
		if ended == nil {
			return summary, err
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return summary, context.Cause(ctx)
		}
	}
}
