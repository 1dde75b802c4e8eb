package server_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/sched/agent"
	"example.com/sched/agent/api"
	"example.com/sched/dag"
)

func TestTrigger(t *testing.T) {
	r := start(t)
	const name = "订单 it's?.."
	r.apply("w", fmt.Sprintf("name: %q\ntimezone: Asia/Shanghai\noverlap: allow\nparams: {region: eu}\ncommand: 'true'", name))
	trigger := func(req api.TriggerRequest) result[api.Acted] { return got(r.Trigger(r.ctx, name, req)) }

	dated := trigger(api.TriggerRequest{DS: "2026-03-01", Key: "k"}).ok(t)
	equal(t, "the start of the day", r.finish(dated.Run, dag.Success).ScheduledFor.Format(time.RFC3339), "2026-03-01T00:00:00+08:00")
	equal(t, "the same key", trigger(api.TriggerRequest{Key: "k"}).ok(t).Run, dated.Run)

	later := trigger(api.TriggerRequest{At: "2100-01-01T09:00"}).ok(t)
	contains(t, later.Notes[0], "starts at 2100-01-01 09:00")
	run := got(r.Run(r.ctx, later.Run, 0)).ok(t)
	equal(t, "a run that has not begun", fmt.Sprintln(run.State, run.DS, run.Tasks[0].State), "queued 2100-01-01 pending\n")

	trigger(api.TriggerRequest{DS: "2026-03-01T10:00"}).refused(t, api.Invalid, "not a date")
	trigger(api.TriggerRequest{At: "9999-12-31T23:00"}).refused(t, api.Invalid, "not within the years")
	trigger(api.TriggerRequest{Params: []dag.Pair{{Name: "regoin"}}}).refused(t, api.Invalid, `did you mean "region"`)
	got(r.Trigger(r.ctx, "订单 its?..", api.TriggerRequest{})).refused(t, api.NotFound, "did you mean")
}

// A client that merges partial answers must always hold what a full one says.
func TestPartialAnswersAddUpToTheWhole(t *testing.T) {
	r := start(t, func(c *agent.Config) { c.Slots = 3 })
	r.apply("w", `tasks:
- {id: scan, shards: 40, command: 'test -e gate || test $((SCHED_SHARD % 7)) != 3'}
- {id: side, command: 'true'}
- {id: sum, depends_on: [scan, side], command: 'true'}`)
	id, random := r.trigger("w"), rand.New(rand.NewPCG(1, 2))
	var merged api.RunDetail
	for _, want := range []dag.State{dag.Failed, dag.Success} {
		for merged.State != want {
			merged.Merge(got(r.Run(r.ctx, id, merged.Revision)).ok(t))
			for range random.IntN(3) { // so that some answers span several changes
				r.row("w")
			}
		}
		if whole := got(r.Run(r.ctx, id, 0)).ok(t); !reflect.DeepEqual(merged.Tasks, whole.Tasks) {
			t.Fatalf("merged %+v\nwhole %+v", merged.Tasks, whole.Tasks)
		}
		if r.open(); want == dag.Failed {
			equal(t, "redone", len(got(r.Rerun(r.ctx, id, api.RerunRequest{DryRun: true})).ok(t).Tasks), 7)
			got(r.Rerun(r.ctx, id, api.RerunRequest{})).ok(t)
		}
	}
}

func TestOneChangeOfALargeRunSendsOneCopy(t *testing.T) {
	r := start(t)
	r.apply("w", "tasks:\n- {id: scan, shards: 10000, run_on: nobody, command: 'true'}\n- {id: sum, depends_on: scan, command: 'true'}")
	id := r.trigger("w")
	whole := got(r.Run(r.ctx, id, 0)).ok(t)
	equal(t, "copies", len(whole.Tasks[0].Copies), 10000)
	got(r.Stop(r.ctx, id, api.StopRequest{Task: "scan[77]"})).ok(t)
	part := got(r.Run(r.ctx, id, whole.Revision)).ok(t)
	if !part.Partial || len(part.Tasks) != 1 || len(part.Tasks[0].Copies) != 1 || part.Tasks[0].Copies[0].ID != "scan[77]" {
		t.Errorf("got %d tasks, the first with %d copies", len(part.Tasks), len(part.Tasks[0].Copies))
	}
	equal(t, "by the workflow's name, which may mean another run", got(r.Run(r.ctx, "w", whole.Revision)).ok(t).Partial, false)
}

func TestManyWaitersAndTheEndOfTheAgent(t *testing.T) {
	r := start(t)
	r.apply("w", "command: '"+gated+"'")
	id := r.trigger("w")
	var waiters sync.WaitGroup
	for range 100 {
		waiters.Go(func() {
			if run, err := r.Wait(r.ctx, id); err != nil || run.State != dag.Success {
				t.Errorf("got %s, %v", run.State, err)
			}
		})
	}
	r.open()
	waiters.Wait()

	never := got(r.Trigger(r.ctx, "w", api.TriggerRequest{At: "2100-01-01"})).ok(t).Run
	waiters.Go(func() {
		if _, err := r.Wait(r.ctx, never); err == nil || r.ctx.Err() != nil {
			t.Errorf("the wait ended with %v", err)
		}
	})
	events := watch(t, r.Client)
	<-events
	r.stop()
	waiters.Wait()
	for range events {
	}
	must(t, r.ctx.Err())
}

func TestHistoryPagesRunsAndGaps(t *testing.T) {
	r := start(t)
	r.apply("w", "schedule: '@every 100ms'\npaused: true\noverlap: allow\ntasks:\n- {id: a, command: 'false'}\n- {id: b, depends_on: a, command: 'true'}")
	r.eventually("a tick was passed over", func() bool {
		return len(got(r.History(r.ctx, api.HistoryQuery{Gaps: true})).ok(t)) > 0
	})
	for range 5 {
		r.finish(r.trigger("w"), dag.Failed)
	}
	var seen []string
	for q := (api.HistoryQuery{Workflow: "w", Gaps: true, Grid: true, Limit: 2}); ; {
		page := got(r.History(r.ctx, q)).ok(t)
		if len(page) == 0 {
			break
		}
		for _, e := range page {
			if q.Before = e.Seq; e.Gap != nil {
				seen = append(seen, e.Gap.Kind)
				continue
			}
			seen = append(seen, e.Run.ID)
			equal(t, "grid", fmt.Sprint(e.Tasks), "[{a failed} {b upstream_failed}]")
		}
	}
	equal(t, "history", strings.Join(seen, " "), "w@5 w@4 w@3 w@2 w@1 paused")
	equal(t, "successes", len(got(r.History(r.ctx, api.HistoryQuery{State: dag.Success})).ok(t)), 0)
	got(r.History(r.ctx, api.HistoryQuery{State: "faild"})).refused(t, api.Invalid, "the states are")
	got(r.History(r.ctx, api.HistoryQuery{Workflow: "ww"})).refused(t, api.NotFound, "no workflow")
}

func (r *rig) awaitBackfill(b api.Backfill) api.Backfill {
	r.t.Helper()
	r.eventually(b.ID+" has ended", func() bool {
		b = got(r.Backfills(r.ctx, b.Workflow)).ok(r.t)[0]
		return b.State.Done()
	})
	return b
}

func TestBackfill(t *testing.T) {
	r := start(t)
	r.apply("w", `schedule: 30 2 * * *
timezone: America/New_York
start_at: 2100-01-01
calendar: {skip: 2026-03-10}
params: {note: ''}
command: test -e gate || test {{ ds }} != 2026-03-09`)
	backfill := func(req api.BackfillRequest) result[api.Backfill] { return got(r.StartBackfill(r.ctx, "w", req)) }
	req := api.BackfillRequest{From: "2026-03-07", To: "2026-03-11", DryRun: true, Parallel: 2, Params: []dag.Pair{{Name: "note", Value: "it's $HOME"}}}
	var ticks []string
	for _, tick := range backfill(req).ok(t).Ticks {
		ticks = append(ticks, tick.Format("02T15:04-07"))
	}
	equal(t, "ticks", strings.Join(ticks, " "), "07T02:30-05 08T03:00-04 09T02:30-04 11T02:30-04")
	equal(t, "after a dry run", len(got(r.Backfills(r.ctx, "w")).ok(t)), 0)

	req.DryRun = false
	b := r.awaitBackfill(backfill(req).ok(t))
	equal(t, "outcome", fmt.Sprintln(b.State, b.Succeeded, b.Failed), "failed 3 1\n")
	again := backfill(req).ok(t)
	equal(t, "with nothing to do", fmt.Sprintln(again.ID, again.Total, again.Kept), " 0 4\n")

	r.open()
	repair := backfillOf(t, r.why(b.ID, "", "").Repair)
	equal(t, "params of the repair", slices.Equal(repair.Params, req.Params), true)
	b = r.awaitBackfill(backfill(repair).ok(t))
	equal(t, "repaired", fmt.Sprintln(b.State, b.Total, b.Kept), "success 1 3\n")

	long := backfill(api.BackfillRequest{From: "2010-01-01", To: "2150-01-01", DryRun: true}).ok(t)
	contains(t, long.Notes[0], "left to the schedule")
	equal(t, "no tick to come is run", long.To.After(time.Now()), false)
	backfill(api.BackfillRequest{From: "2026-03-07", To: "2026-03-01"}).refused(t, api.Invalid, "swap them")
	backfill(api.BackfillRequest{From: "2026-03-10", To: "2026-03-10"}).refused(t, api.Invalid, "sched trigger w --ds 2026-03-10")
	backfill(api.BackfillRequest{From: "2026-03-07", To: "2026-03-07", Redo: "some"}).refused(t, api.Invalid, "none, failed or all")
	r.apply("w", "schedule: '* * * * * *'\npaused: true\nend_at: 2026-01-01\ncommand: 'true'")
	backfill(api.BackfillRequest{From: "2000-01-01", To: "2026-01-01"}).refused(t, api.Invalid, "end this one with --to 2000-01-02T03:46:39Z")
}

func TestStateAndPools(t *testing.T) {
	r := start(t)
	r.apply("w", `command: echo "mark={{ state.mark }}1" >> "$SCHED_STATE"`)
	must(t, r.SetState(r.ctx, "w", "mark", "4"))
	must(t, r.SetState(r.ctx, "w", "../odd key", "x"))
	id := r.trigger("w")
	r.finish(id, dag.Success)
	must(t, r.RemoveState(r.ctx, "w", "../odd key"))
	values := got(r.State(r.ctx, "w")).ok(t)
	equal(t, "state", fmt.Sprintln(len(values), values[0].Value, values[0].Run), "1 41 "+id+"\n")

	must(t, r.SetPool(r.ctx, "db", 3))
	equal(t, "pool", got(r.Pools(r.ctx)).ok(t)[0], api.Pool{Name: "db", Slots: 3})
	must(t, r.RemovePool(r.ctx, "db"))
	got(0, r.RemovePool(r.ctx, "db")).refused(t, api.NotFound, "not set")
}

func TestPartsOfLargeAnswers(t *testing.T) {
	r := start(t)
	for _, name := range []string{"a", "ba", "bb", "bc", "c"} {
		r.apply(name, "defaults: {command: 'true'}\ntasks: [{id: first}, {id: scan, shards: 3}]")
	}
	id := r.finish(r.trigger("bb"), dag.Success).ID
	whole := got(r.Run(r.ctx, id, 0)).ok(t)
	oneCopy := whole.Tasks[1]
	oneCopy.Copies = oneCopy.Copies[2:]
	for name, want := range map[string]api.Task{"first": whole.Tasks[0], "scan": whole.Tasks[1], "scan[2]": oneCopy} {
		if part := got(r.RunWith(r.ctx, id, name)).ok(t); !reflect.DeepEqual(part.Tasks, []api.Task{want}) {
			t.Errorf("%s: got %+v, want %+v", name, part.Tasks, want)
		}
	}
	got(r.RunWith(r.ctx, id, "scam")).refused(t, api.NotFound, `did you mean "scan"`)

	for brief, outcomes := range map[bool]int{false: 1, true: 0} {
		rows := got(r.SomeWorkflows(r.ctx, api.WorkflowQuery{Prefix: "b", After: "ba", Brief: brief})).ok(t)
		equal(t, "rows", fmt.Sprintln(len(rows), rows[0].Latest.ID, len(rows[0].Recent)), fmt.Sprintln(2, id, outcomes))
	}

	r.apply("bd", "command: 'false'")
	r.finish(r.trigger("bd"), dag.Failed)
	if rows := got(r.SomeWorkflows(r.ctx, api.WorkflowQuery{Attention: true, Limit: 1})).ok(t); len(rows) != 1 || rows[0].Name != "bd" {
		t.Errorf("those that need attention are %+v", rows)
	}
}
