package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

// began returns a story with agent a and these workflows, after some lines.
func began(t *testing.T, source string, lines ...string) *story {
	s := &story{cluster: newCluster(t)}
	s.join("a", 8)
	s.accepted(s.apply(source))
	for _, line := range lines {
		s.play(line)
	}
	return s
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestACommandOfANewerVersionStopsTheMachine(t *testing.T) {
	for _, command := range []Command{{Format: Format + 1, Advance: &Advance{}}, {Format: Format}} {
		m, err := Open(filepath.Join(t.TempDir(), "state.db"))
		must(t, err)
		_, first := m.Apply(1, Encode(&command))
		_, second := m.Apply(2, Encode(&Command{Format: Format, Advance: &Advance{}}))
		for _, err := range []error{first, second, m.Close()} {
			if err == nil || !strings.Contains(err.Error(), "upgrade this agent") {
				t.Errorf("got %v", err)
			}
		}
		expect(t, "index", m.Index(), 0)
	}
}

func TestEntriesThatWereAppliedAreSkipped(t *testing.T) {
	s := began(t, daily, "trigger w")
	before, again := digest(t, s.m), s.last
	again.ID = "another"
	_, err := s.m.Apply(s.m.Index(), Encode(&again))
	must(t, err)
	expect(t, "digest", digest(t, s.m), before)
}

func TestOnlyAFileThatWasClosedIsTrusted(t *testing.T) {
	s := began(t, daily, "trigger w; work")
	digest(t, s.m) // writes the state to the file
	data, err := os.ReadFile(s.m.store.path)
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "crashed"+inUse), data, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "damaged"), []byte("not a database"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "closed"), data, 0o600))
	for name, want := range map[string]uint64{"crashed": 0, "damaged": 0, "closed": s.m.Index()} {
		expect(t, name, openMachine(t, filepath.Join(dir, name)).Index(), want)
	}
	must(t, s.m.Close())
	if err := s.m.View(func(*Reader) error { return nil }); !errors.Is(err, ErrClosed) {
		t.Errorf("a view after Close gave %v", err)
	}
}

func TestASnapshotIsOfOneIndexAndACutOneIsRefused(t *testing.T) {
	s := began(t, daily, "trigger w")
	want := digest(t, s.m)
	snapshot, err := s.m.Snapshot()
	must(t, err)
	s.play("work; backfill w 2020-01-01 500; work")
	var data bytes.Buffer
	_, err = snapshot.WriteRecords(t.Context(), &data)
	snapshot.Release()
	must(t, err)

	replica := newMachine(t)
	must(t, replica.Restore(bytes.NewReader(data.Bytes())))
	expect(t, "digest", digest(t, replica), want)
	if err := replica.Restore(bytes.NewReader(data.Bytes()[:data.Len()-4])); err == nil {
		t.Error("a snapshot without its end was restored")
	}
	expect(t, "index", replica.Index(), 0)
}

func (s *story) history(q HistoryQuery) string {
	var rows []string
	for e := range s.reader().History(q) {
		if e.Gap != nil {
			rows = append(rows, string(e.Gap.Kind))
		} else {
			rows = append(rows, e.Run.ID())
		}
	}
	return strings.Join(rows, " ")
}

func TestHistoryQueries(t *testing.T) {
	s := began(t, "name: w\n"+daily+"---\nname: x\ncommand: x",
		"tick w; work w=1", "trigger x; work x=1", "tick w paused run; work", "trigger x; trigger x")
	for q, want := range map[*HistoryQuery]string{
		{}:                                  "x@3 x@2 w@2 x@1 w@1",
		{Gaps: true, Before: 5}:             "w@2 paused x@1 w@1",
		{Workflow: "w", Gaps: true}:         "w@2 paused w@1",
		{Workflow: "none"}:                  "",
		{State: dag.Failed}:                 "x@1 w@1",
		{Workflow: "w", State: dag.Failed}:  "w@1",
		{Workflow: "x", State: dag.Queued}:  "x@3",
		{Live: true, Gaps: true, Before: 6}: "x@2",
	} {
		expect(t, fmt.Sprintf("%+v", q), s.history(*q), want)
	}
	paused := dag.At(dawn.AddDate(0, 0, 2))
	expect(t, "gaps up to the paused tick", len(slices.Collect(s.reader().GapsBefore("w", paused))), 1)
	expect(t, "gaps before it", len(slices.Collect(s.reader().GapsBefore("w", paused-1))), 0)
	expect(t, "runs from it on", len(slices.Collect(s.reader().RunsBetween("w", paused, dag.At(s.now)))), 1)
	expect(t, "latest", s.reader().Latest(s.m.workflows["x"]).ID(), "x@2")
}

func TestRerunsLeaveNoHoleInHistory(t *testing.T) {
	s := began(t, daily, "backfill w 2020-01-01 600; work w=1")
	digest(t, s.m) // splits the index into pages
	for n := 100; n < 500; n++ {
		s.play(fmt.Sprint("rerun w@", n))
	}
	expect(t, "failed runs", len(strings.Fields(s.history(HistoryQuery{State: dag.Failed}))), 200)
}

func TestPlansChangeNothing(t *testing.T) {
	s := began(t, daily, "tick w; work w=1")
	before, r := digest(t, s.m), s.reader()
	def := *s.m.workflows["w"].Def
	same, err := r.Plan(&Apply{Definitions: []dag.Workflow{def}})
	must(t, err)
	expect(t, "an unchanged definition", same[0].New, same[0].Old)
	def.Priority++
	edited, err := r.Plan(&Apply{Definitions: []dag.Workflow{def}})
	must(t, err)
	expect(t, "version", edited[0].Version, 2)
	tasks, err := r.PlanRerun(&Rerun{Run: "w"})
	must(t, err)
	expect(t, "rerun", fmt.Sprint(tasks), "[w]")
	b, err := r.PlanBackfill(&Backfill{Workflow: "w", Ticks: s.days("w", dawn, 3), Redo: RedoNone, Parallel: 1})
	must(t, err)
	expect(t, "runs and kept ticks", [2]int{b.Total, b.Kept}, [2]int{2, 1})
	expect(t, "digest", digest(t, s.m), before)
}

func TestReportsOfUse(t *testing.T) {
	s := began(t, "name: w\npool: db\nshards: 3\ncommand: x\n---\nname: x\nrun_on: b\nworkdir: /srv\ncommand: x",
		"set-pool api 4; trigger w; trigger x; claim a; delete x")
	r := s.reader()
	expect(t, "pools", fmt.Sprint(r.Pools()), "[{api 4 0 0} {db 1 1 2}]")
	expect(t, "load", r.Load(), Load{Workflows: 1, Runs: 2, Running: 1, Ready: 3})
	expect(t, "folders", fmt.Sprint(r.Needs()), "[/flows /srv] false")
	expect(t, "stuck run of w", r.StuckRun(s.m.workflows["w"]), nil)
	expect(t, "stuck run of x", r.StuckRun(s.m.workflows["x"]).ID(), "x@1")
}

func TestTicksThatWerePlannedBeforeAChangeAreVoid(t *testing.T) {
	s := began(t, daily)
	for _, change := range []func(){
		func() { s.play("pause w") },
		func() { s.play("resume w") },
		func() { s.accepted(s.apply("schedule: '@hourly'\ncommand: x")) },
	} {
		due := s.due("w", "run")
		change()
		s.send(Command{Ticks: &Ticks{Due: []Due{due}}})
		expect(t, "history", s.history(HistoryQuery{Gaps: true}), "")
	}
}

func TestMembership(t *testing.T) {
	s := began(t, daily)
	worker := Role{Worker: true}
	s.accepted(s.send(Command{Admit: &Admit{Agent: "b", Name: "b", Allowed: worker}}))
	for want, command := range map[string]Command{
		`already has an agent named "a"`:           {Admit: &Admit{Agent: "c", Name: "a", Allowed: worker}},
		"joined as worker and cannot be master":    {Register: &Register{Agent: "b", Profile: Profile{Name: "b", Role: Role{Master: true}}}},
		"choose another with --name":               {Register: &Register{Agent: "b", Profile: Profile{Name: "a", Role: worker}}},
		"session 0 of agent a is over":             {Work: &Work{Agent: "a", Seq: 1, Claim: true}},
		"stranger is not a member of this cluster": {Work: &Work{Agent: "stranger", Seq: 1}},
	} {
		if refusal := s.send(command).Refusal; refusal == nil || !strings.Contains(refusal.Message, want) {
			t.Errorf("got %v, want %q", refusal, want)
		}
	}
	s.play("return a")
	s.send(Command{Silence: &Silence{Agent: "a", Session: 1, For: lostAfter}})
	expect(t, "silent after the silence of an earlier session", s.m.agent("a").Silent, false)
}

func TestOutputsPastTheLimitOfARunFailTheTask(t *testing.T) {
	s := began(t, "shards: 2\ncommand: x", "trigger w; claim a")
	half := []dag.Pair{{Name: "k", Value: strings.Repeat("v", run.MaxOutputBytes/2)}}
	for i, h := range s.claims {
		saved := []dag.Pair{{Name: "shard", Value: fmt.Sprint(i)}}
		s.work("a", Work{Results: []dag.Result{{Token: h.Token, State: dag.Success, Outputs: half, NewState: saved}}})
	}
	if shown := s.play("show w")[0]; !strings.Contains(shown, "w[1]: the outputs of the run would pass 64 MiB") {
		t.Error(shown)
	}
	expect(t, "state", s.play("state w")[0], "shard=0 (w@1)")
}

func isReady[T any](c <-chan T) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestWatchersHearOfChanges(t *testing.T) {
	s := began(t, daily)
	all, timings, changed := s.m.Subscribe(), s.m.SubscribeTimings(), s.reader().Changed()
	s.play("trigger w; claim a")
	ended := s.reader().Ended(1)
	expect(t, "signals", [4]bool{isReady(changed), isReady(all.C), isReady(timings.C), isReady(ended)}, [4]bool{true, true, false, false})
	got := all.Take()
	expect(t, "the run and its workflow", got.Runs["w@1"] && got.Workflows["w"], true)
	s.play("end w@1 w success")
	expect(t, "ended", isReady(ended), true)
	expect(t, "timings", timings.Take().Timings["w"], true)

	timings.Close()
	copyInto(t, s.m, newMachine(t))
	expect(t, "told of a restore", [2]bool{all.Take().All, timings.Take().All}, [2]bool{true, false})
}

func TestWaitIndex(t *testing.T) {
	s := began(t, daily)
	index, done := s.m.Index()+1, make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { done <- s.m.WaitIndex(ctx, index) }()
	s.trigger("w")
	must(t, <-done)
	cancel()
	expect(t, "error", s.m.WaitIndex(ctx, index+1), context.Canceled)
}
