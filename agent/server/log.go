package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/sched/agent/api"
	"example.com/sched/agent/wait"
	"example.com/sched/dag"
	"example.com/sched/dag/run"
	"example.com/sched/exec/tasklog"
)

const (
	maxSearchBytes = 4096
	// lookRest keeps a followed log from looking at the replica after every commit.
	lookRest = 10 * time.Millisecond
)

// located is an attempt as the replica knows it.
type located struct {
	page    api.LogPage // without lines
	run     uint64
	token   dag.Token
	agent   string
	lost    bool // its agent is
	excerpt []byte
	logged  bool // it is known to have had a log
	started time.Time
	ended   time.Time
	changed <-chan struct{}
}

func (v *view) locate(q api.LogQuery) (located, error) {
	r, ref, err := v.Run(q.Run, q.Task)
	if err != nil {
		return located{}, err
	}
	if q.Task == "" && r.Total > 1 {
		return located{}, fail(api.Invalid, "%s has %d tasks; name one, such as %s", r.ID(), r.Total, r.Def(0).ID)
	}
	if q.Task == "" || ref.Copy == run.Whole {
		if ref.Copy = 0; r.Def(ref.Task).Copied() {
			return located{}, fail(api.Invalid, "%s runs as copies; name one, such as %s", r.Def(ref.Task).ID, r.Name(ref))
		}
	}
	if r.Tasks == nil || r.Copy(ref) == nil || r.Copy(ref).Last() == nil {
		return located{}, fail(api.NotFound, "%s of %s has not run: it is %s", r.Name(ref), r.ID(), taskState(r, ref.Task))
	}
	c := r.Copy(ref)
	number := cmp.Or(q.Attempt, len(c.Attempts))
	if number < 1 || number > len(c.Attempts) {
		return located{}, fail(api.NotFound, "%s of %s has no attempt %d; it has had %d", r.Name(ref), r.ID(), number, len(c.Attempts))
	}
	a := &c.Attempts[number-1]
	at := located{token: a.Token, agent: a.Agent, excerpt: bytes.Clone(a.Excerpt), ended: a.Finished.Time(), changed: v.Changed(), page: api.LogPage{
		Run: r.ID(), Task: r.Name(ref), Attempt: number, Agent: v.agentName(a.Agent), State: a.State,
		Lines: []api.LogLine{}, Ended: c.State != dag.Running || number < len(c.Attempts),
	}}
	at.run, at.started, at.logged = r.Seq, a.Started.Time(), a.Logged > 0 || len(a.Excerpt) > 0
	switch holder := v.Agent(a.Agent); {
	case holder == nil:
		at.page.Unavailable = "a sub-workflow has no output of its own; see the run " + a.Child
	case holder.ID == v.s.cfg.ID:
	case holder.Removed:
		at.page.Unavailable = fmt.Sprintf("it is on agent %s, which was removed from the cluster", holder.Name)
	default:
		at.lost = holder.Lost
	}
	return at, nil
}

func (s *Server) log(c *call, q api.LogQuery) (_ api.LogPage, err error) {
	if q.Limit, err = pageSize(q.Limit, 1000); err != nil {
		return api.LogPage{}, err
	}
	if len(q.Search) > maxSearchBytes {
		return api.LogPage{}, fail(api.Invalid, "the text to search for has %d bytes; the limit is %d", len(q.Search), maxSearchBytes)
	}
	joined, err := c.truth("joined")
	if err != nil {
		return api.LogPage{}, err
	}
	ctx, done := s.whileOpen(c.Context())
	defer done()
	for follow := q.Wait && !q.Backward && q.Search == ""; ; {
		at, err := look(s, func(v *view) (located, error) { return v.locate(q) })
		if err != nil || at.page.Unavailable != "" {
			return at.withExcerpt(), err
		}
		q.Run, q.Attempt, q.Wait = at.page.Run, at.page.Attempt, follow && !at.page.Ended
		found, err := s.fetch(ctx, at, q, joined)
		switch {
		case ctx.Err() != nil:
			return at.page, context.Cause(ctx)
		case errors.Is(err, errMovedOn):
			continue
		case err != nil:
			at.page.Unavailable = err.Error()
		case found.Missing && at.logged:
			at.page.Unavailable = at.whyMissing(found.BudgetReached)
		default:
			at.page.Lines, at.page.Last = append(at.page.Lines, found.Lines...), at.page.Ended && found.AtEnd
			return at.page, nil
		}
		return at.withExcerpt(), nil
	}
}

func (at located) whyMissing(budgetReached time.Time) string {
	// The clock that stamps files lags by up to a timer tick.
	if at.started.Before(budgetReached.Add(20 * time.Millisecond)) {
		return fmt.Sprintf("agent %s removed it to keep its logs within --log-budget; `sched usage` shows which tasks log the most", at.page.Agent)
	}
	return fmt.Sprintf("agent %s no longer has it; it was deleted from the data folder, or lost in a power cut", at.page.Agent)
}

func (at located) withExcerpt() api.LogPage {
	var pos int64
	for text := range bytes.Lines(at.excerpt) {
		end := pos + int64(len(text))
		at.page.Lines = append(at.page.Lines, api.LogLine{Pos: pos, End: end, Time: at.ended, Stream: string(tasklog.Stdout), Text: text})
		pos = end
	}
	return at.page
}

var errMovedOn = errors.New("the attempt or its agent has changed state")

// fetch reads from the agent that has the log. Only the replica knows when a
// wait is in vain, and then ends it with errMovedOn.
func (s *Server) fetch(ctx context.Context, at located, q api.LogQuery, joined bool) (found logAnswer, err error) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if q.Wait || at.agent != s.cfg.ID {
		watcher.Go(func() { s.watchAttempt(ctx, at, q); cancel(errMovedOn) })
	}
	if req := (logRequest{Run: at.run, Token: at.token, Query: q, Joined: joined}); at.agent == s.cfg.ID {
		found, err = s.readLog(ctx, req)
	} else {
		found, err = s.askForLog(ctx, at, req)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return found, err
}

// watchAttempt returns when an attempt ends or its agent is lost, or ctx ends.
func (s *Server) watchAttempt(ctx context.Context, was located, q api.LogQuery) {
	for now := was; now.token == was.token && now.page.Ended == was.page.Ended && now.lost == was.lost; {
		select {
		case <-ctx.Done():
			return
		case <-now.changed:
		}
		if wait.For(ctx, lookRest); ctx.Err() != nil {
			return
		}
		now, _ = look(s, func(v *view) (located, error) { return v.locate(q) }) // a failure gives another token
	}
}
