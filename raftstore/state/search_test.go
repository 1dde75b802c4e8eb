package state

import (
	"fmt"
	"slices"
	"testing"

	"example.com/sched/dag"
)

func TestEveryIndexFindsWhatSiftingFinds(t *testing.T) {
	s := began(t, "name: w\nschedule: '@daily'\nif: 'false'\ncommand: x\n---\nname: x\ncommand: x\n---\nname: y\nnamespace: quiet\ncommand: x")
	s.play("trigger quiet/y; stop quiet/y; trigger w; trigger x; stop x")
	for round, days := range []int{1, 31, 32, 33, 300} {
		s.play(fmt.Sprintf("backfill w %d-01-01 %d; work; trigger x; stop x; trigger w --in=1h", 2001+round, days))
		s.play(fmt.Sprint("stop w@", s.m.workflows["w"].LastNumber))
	}
	s.play("trigger x; trigger x; trigger quiet/y")
	all := slices.Collect(s.reader().History(HistoryQuery{}))
	for _, q := range []HistoryQuery{
		{Workflow: "w"}, {Workflow: "x"}, {Workflow: "none"},
		{Within: func(namespace string) bool { return namespace == "quiet" }},
		{Within: func(namespace string) bool { return namespace != "quiet" }},
		{Within: func(string) bool { return false }},
	} {
		for _, q.State = range append([]dag.State{""}, dag.RunStates...) {
			for _, q.Before = range []uint64{0, 3, 200} {
				var got, want []uint64
				for e := range s.reader().History(q) {
					got = append(got, e.Seq)
				}
				for _, e := range all {
					chosen := e.Run.Workflow == q.Workflow || q.Within != nil && q.Within(dag.NamespaceOf(e.Run.Workflow))
					if chosen && (q.State == "" || q.State == e.Run.State) && (q.Before == 0 || e.Seq < q.Before) {
						want = append(want, e.Seq)
					}
				}
				if !slices.Equal(got, want) {
					t.Errorf("%+v: got %v, want %v", q, got, want)
				}
			}
		}
	}
	expect(t, "stopped", s.history(HistoryQuery{Workflow: "w", State: dag.Stopped}), "w@403 w@102 w@68 w@35 w@3")
}
