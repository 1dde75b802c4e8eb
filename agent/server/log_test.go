package server_test

import (
	"strings"
	"testing"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
)

func text(page api.LogPage) string {
	var all strings.Builder
	for _, line := range page.Lines {
		all.Write(line.Text)
	}
	return all.String()
}

// pair is an agent that runs the tasks, and another through which they are read.
func pair(t *testing.T) (reader, worker *rig) {
	reader = start(t, listening)
	return reader, reader.grow("far", "worker")
}

func TestLogPagesAndSearch(t *testing.T) {
	near, far := pair(t)
	near.apply("w", "run_on: far\nretry: {times: 1, base_interval: 0.01}\ncommand: seq 5000 | sed s/^/$SCHED_ATTEMPT:/; test $SCHED_ATTEMPT = 2")
	near.finish(near.trigger("w"), dag.Success)
	for _, r := range []*rig{near, far} {
		read := func(q api.LogQuery) result[api.LogPage] {
			q.Run = "w"
			return got(r.Log(r.ctx, q))
		}
		equal(t, "head", text(read(api.LogQuery{Limit: 2}).ok(t)), "2:1\n2:2\n")
		equal(t, "tail of the first attempt", text(read(api.LogQuery{Attempt: 1, Pos: api.LogEnd, Backward: true, Limit: 1}).ok(t)), "1:5000\n")
		found := read(api.LogQuery{Search: ":4321"}).ok(t)
		equal(t, "after the match", text(read(api.LogQuery{Pos: found.Lines[0].End, Limit: 1}).ok(t)), "2:4322\n")
		equal(t, "no match", text(read(api.LogQuery{Search: "absent"}).ok(t)), "")
		end := read(api.LogQuery{Pos: api.LogEnd, Wait: true}).ok(t)
		equal(t, "the end", end.Ended && len(end.Lines) == 0 && end.Agent == "far", true)
		for limit, last := range map[int]bool{4999: false, 5000: true} {
			q := api.LogQuery{Run: "w", Limit: limit}
			joined := got(r.JoinedLog(r.ctx, q)).ok(t)
			equal(t, "joined", text(joined), text(read(q).ok(t)))
			equal(t, "in few items", len(joined.Lines) < 100, true)
			equal(t, "the last page", joined.Last, last)
		}
		read(api.LogQuery{Attempt: 3}).refused(t, api.NotFound, "it has had 2")
		read(api.LogQuery{Limit: -1}).refused(t, api.Invalid, "from 1 to")
	}
}

func TestFollowingALog(t *testing.T) {
	near, _ := pair(t)
	for _, agent := range []string{"one", "far"} {
		// The task says each line only once the one before has been read. Its
		// pauses let the reader come to wait on a log that is not there yet, too.
		near.apply(agent+"/"+agent, "run_on: "+agent+"\ncommand: for i in 1 2 3; do sleep 0.1; echo $i; until [ -e $i ]; do sleep 0.02; done; done; sleep 0.1")
		id := near.trigger(agent)
		near.awaitTask(id, 0, dag.Running)
		q, seen := api.LogQuery{Run: id, Wait: true}, ""
		for {
			page := got(near.Log(near.ctx, q)).ok(t)
			if len(page.Lines) == 0 {
				equal(t, "an empty page is the end", page.Ended && page.Unavailable == "", true)
				break
			}
			seen, q.Pos = seen+text(page), page.Lines[0].End
			near.write(agent+"/"+strings.TrimSpace(text(page)), "")
		}
		equal(t, "followed", seen, "1\n2\n3\n")
	}
}

func TestExcerptStandsInForAnAgentThatIsGone(t *testing.T) {
	near, far := pair(t)
	near.apply("w", "run_on: far\ncommand: echo the cause; exit 3")
	near.finish(near.trigger("w"), dag.Failed)
	far.stop()
	page := got(near.Log(near.ctx, api.LogQuery{Run: "w"})).ok(t)
	contains(t, page.Unavailable, "it is on agent far")
	equal(t, "excerpt", text(page), "the cause\n")

	id := near.trigger("w")
	contains(t, near.why(id, "", "").Answer, "waits for agent far, which has been away since")
	got(near.Log(near.ctx, api.LogQuery{Run: id})).refused(t, api.NotFound, "has not run")
}

func TestAFollowerSeesItsWritesAndSaysWhenItIsStale(t *testing.T) {
	near, far := pair(t)
	near.apply("w", "overlap: allow\nrun_on: nobody\ncommand: x")
	for range 20 {
		id := far.trigger("w")
		got(far.Run(far.ctx, id, 0)).ok(t)
		got(near.Stop(near.ctx, id, api.StopRequest{})).ok(t)
		equal(t, "state", got(far.Run(far.ctx, id, 0)).ok(t).State, dag.Stopped)
		equal(t, "stale", far.Stale(), "")
	}
	near.stop()
	equal(t, "a stale read", far.row("w").Latest.ID, "w@20")
	if far.Stale() == "" {
		t.Error("the read is not marked as stale")
	}
	got(far.Trigger(far.ctx, "w", api.TriggerRequest{})).refused(t, api.Unavailable, "")
}
