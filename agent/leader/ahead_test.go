package leader

import (
	"context"
	"testing"
	"time"

	"example.com/sched/dag"
	"example.com/sched/raftstore/state"
)

const hourly = "schedule: '@hourly'\n"

// claim has an agent take what is ready.
func (w *tickWorld) claim() []state.Claim {
	return w.do(state.Command{Work: &state.Work{Agent: "a", Session: 1, Seq: 1, Claim: true}}).Claims
}

func TestATickIsClaimedAheadAndKeepsItsTimes(t *testing.T) {
	const early = state.Lead / 3
	w := newTickWorld(t, "2027-01-01", hourly+"timeout: 1m\ntasks: [{id: t, command: work}]")
	w.pass(time.Hour - early)
	w.want("Jan 1 01:00:00 schedule")
	if run := w.history()[0].Run; run.Created != run.Stamp.At || run.Started != run.Stamp.At {
		t.Errorf("the run of %v was made at %v and began at %v", run.Stamp.At, run.Created, run.Started)
	}
	if claims := w.claim(); len(claims) != 1 || claims[0].Wait != early || claims[0].Limit != time.Minute {
		t.Errorf("claims: %+v", claims)
	}
}

func TestATickThatARunCouldChangeWaitsForItsInstant(t *testing.T) {
	w := newTickWorld(t, "2027-01-01", hourly+"overlap: skip")
	w.pass(2*time.Hour - time.Millisecond)
	w.do(state.Command{Stop: &state.Stop{Run: "w"}})
	w.pass(time.Millisecond)
	w.want("Jan 1 01:00:00 schedule", "Jan 1 02:00:00 schedule")

	w = newTickWorld(t, "2027-01-01", hourly+"wait_for: [{workflow: w2, within: 1h}]\ncommand: 'true'\n---\nname: w2\ncommand: 'true'")
	w.pass(time.Hour - time.Millisecond)
	w.want()
}

func TestAPlanAheadIsVoidOnceARunIsInTheWay(t *testing.T) {
	w := newTickWorld(t, "2027-01-01", hourly+"overlap: skip")
	w.now = w.now.Add(time.Hour - state.Lead)
	_, due := w.ticker.due(w.now)
	w.do(state.Command{Trigger: &state.Trigger{Workflow: "w"}})
	w.do(state.Command{Ticks: &state.Ticks{Due: due}})
	if got := w.history(); len(due) != 1 || len(got) != 1 {
		t.Fatalf("after the plan %+v, the history is %+v", due, got)
	}
	w.do(state.Command{Stop: &state.Stop{Run: "w"}})
	w.elect()
	w.pass(state.Lead)
	if got := w.history(); len(got) != 2 || got[1].Run == nil {
		t.Errorf("the history is %+v", got)
	}
}

func TestWhatFollowsATickWaitsForItsInstantToo(t *testing.T) {
	w := newTickWorld(t, "2027-01-01", hourly+"command: work\n---\nname: next\nafter: {workflow: w, on: done}\ncommand: work")
	w.pass(time.Hour - state.Lead)
	w.do(state.Command{Stop: &state.Stop{Run: "w"}})
	if claims := w.claim(); len(claims) != 1 || claims[0].Values.Workflow != "next" || claims[0].Wait != state.Lead {
		t.Errorf("claims: %+v", claims)
	}
}

func TestNoTickIsAheadWhileAnAgentMightMisreadIt(t *testing.T) {
	w := newTickWorldOf(t, state.FormatAhead-1, "2027-01-01", hourly)
	w.pass(time.Hour - time.Millisecond)
	w.want()
	w.pass(time.Millisecond)
	w.want("Jan 1 01:00:00 schedule")
}

func TestARunFromBeforeAClockSteppedBackKeepsItsTimeout(t *testing.T) {
	w := newTickWorld(t, "2027-01-01", "timeout: 1m\ntasks: [{id: t, command: work}]")
	for range 2 {
		w.do(state.Command{Trigger: &state.Trigger{Workflow: "w"}})
	}
	w.now = w.now.Add(-time.Hour)
	w.do(state.Command{Stop: &state.Stop{Run: "w@1"}})
	if claims := w.claim(); len(claims) != 1 || claims[0].Wait != 0 || claims[0].Limit != time.Minute {
		t.Errorf("claims: %+v", claims)
	}
}

func TestAResetJustBeforeATickDoesNotDoubleIt(t *testing.T) {
	w := newTickWorld(t, "2027-01-01", hourly)
	w.pass(time.Hour - time.Millisecond)
	w.do(state.Command{Pause: &state.Pause{Workflow: "w", Reset: true}})
	w.pass(time.Minute)
	w.want("Jan 1 01:00:00 schedule")
}

type answer state.Reply

func (a answer) Propose(context.Context, state.Command) (state.Reply, error) {
	return state.Reply(a), nil
}

func TestAPauseIsAnsweredAfterTheTickThatItMissed(t *testing.T) {
	var ahead Ahead
	fire := dag.At(time.Now().Add(state.Lead))
	for _, command := range []state.Command{{Ticks: &state.Ticks{Due: []state.Due{{Ahead: fire}, {Ahead: fire.Add(-state.Lead)}}}}, {ID: "1", Pause: &state.Pause{}}} {
		if _, err := ahead.Propose(t.Context(), answer{}, command); err != nil {
			t.Fatal(err)
		}
	}
	if left := time.Until(fire.Time()); left > 0 {
		t.Errorf("the pause was answered %v before the tick", left)
	}
}

func TestAClaimWaitsOnlyForWhatIsLeft(t *testing.T) {
	now := dag.At(time.Now())
	reply, err := new(Ahead).Propose(t.Context(), answer{Claims: []state.Claim{
		{Now: now.Add(-time.Second), Wait: state.Lead},
		{Now: now.Add(time.Hour), Wait: state.Lead}, // the clock has stepped back since
	}}, state.Command{})
	if err != nil || reply.Claims[0].Wait != 0 || reply.Claims[1].Wait != state.Lead {
		t.Errorf("claims: %+v, %v", reply.Claims, err)
	}
}
