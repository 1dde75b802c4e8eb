package leader

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/schedule"
	"example.com/sched/dag/spec"
	"example.com/sched/raftstore/state"
)

// tickWorld is a real state machine and a leader's ticker on a clock that the test sets.
type tickWorld struct {
	t       *testing.T
	machine *state.Machine
	ticker  *ticker
	now     time.Time
}

func newTickWorld(t *testing.T, start, yaml string) *tickWorld {
	return newTickWorldOf(t, state.Format, start, yaml)
}

func newTickWorldOf(t *testing.T, format int, start, yaml string) *tickWorld {
	machine, err := state.Open(filepath.Join(t.TempDir(), "state"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { machine.Close() })
	w := &tickWorld{t: t, machine: machine, now: instant(t, start)}
	w.define(yaml)
	w.register("a", format)
	w.elect()
	return w
}

func instant(t *testing.T, text string) time.Time {
	at, err := schedule.ParseTime(text, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func (w *tickWorld) elect() {
	w.ticker = newTicker(w.machine, slog.Default(), func() time.Time { return w.now }, func(ticks *state.Ticks) {
		w.do(state.Command{Ticks: ticks})
		w.do(state.Command{Ticks: ticks}) // every command is safe to send twice
	})
}

func (w *tickWorld) do(command state.Command) state.Reply {
	command.Format, command.Now = state.Format, dag.At(w.now)
	reply, err := w.machine.Apply(w.machine.Index()+1, state.Encode(&command))
	if err != nil || reply.Refusal != nil {
		w.t.Fatal(err, reply.Refusal)
	}
	w.machine.Publish()
	return reply
}

// register brings in a worker that knows formats up to one.
func (w *tickWorld) register(name string, format int) {
	worker := state.Role{Worker: true}
	w.do(state.Command{Admit: &state.Admit{Agent: name, Name: name, Allowed: worker}})
	w.do(state.Command{Register: &state.Register{Agent: name, Profile: state.Profile{Name: name, Role: worker, Slots: 1, Format: format}}})
}

func (w *tickWorld) define(yaml string) {
	if !strings.Contains(yaml, "command:") {
		yaml += "\ncommand: 'true'"
	}
	defs, err := spec.Parse(spec.Input{Path: "/w.yaml", Data: []byte(yaml)})
	if err != nil {
		w.t.Fatal(err)
	}
	w.do(state.Command{Apply: &state.Apply{Definitions: defs, Zone: "UTC"}})
}

func (w *tickWorld) pause(paused bool) {
	w.do(state.Command{Pause: &state.Pause{Workflow: "w", Paused: paused}})
}

// pass lets time go by with the leader awake.
func (w *tickWorld) pass(d time.Duration) {
	for end := w.now.Add(d); ; {
		for w.ticker.turn() {
		}
		next := w.ticker.next()
		if next.IsZero() || next.After(end) {
			w.now = end
			return
		}
		w.now = next
	}
}

// jump moves the clock while nobody leads.
func (w *tickWorld) jump(d time.Duration) {
	w.now = w.now.Add(d)
	w.elect()
	w.pass(0)
}

// history lists runs and gaps, oldest first.
func (w *tickWorld) history() (entries []state.Entry) {
	_ = w.machine.View(func(r *state.Reader) error {
		entries = slices.Collect(r.History(state.HistoryQuery{Gaps: true}))
		return nil
	})
	slices.Reverse(entries)
	return entries
}

func (w *tickWorld) want(lines ...string) {
	w.t.Helper()
	const layout = "Jan 2 15:04:05"
	var got []string
	for _, e := range w.history() {
		if e.Run != nil {
			got = append(got, fmt.Sprintf("%s %s", e.Run.Stamp.At.Time().Format(layout), e.Run.Cause))
		} else {
			got = append(got, fmt.Sprintf("%s %d %s", e.Gap.From.Time().Format(layout), e.Gap.Count, e.Gap.Kind))
		}
	}
	if !slices.Equal(got, lines) {
		w.t.Fatalf("history:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(lines, "\n"))
	}
}

func TestOneRunOnEachDayOfAClockChange(t *testing.T) {
	const newYork = "timezone: America/New_York\nschedule: "
	spring := newTickWorld(t, "2027-03-13", newYork+"30 2 * * *")
	spring.pass(72 * time.Hour)
	spring.want("Mar 13 07:30:00 schedule", "Mar 14 07:00:00 schedule", "Mar 15 06:30:00 schedule")
	autumn := newTickWorld(t, "2027-11-06", newYork+"30 1 * * *")
	autumn.pass(72 * time.Hour)
	autumn.want("Nov 6 05:30:00 schedule", "Nov 7 05:30:00 schedule", "Nov 8 06:30:00 schedule")
}

func TestCatchingUpAfter500Ticks(t *testing.T) {
	outage := func(yaml string) *tickWorld {
		w := newTickWorld(t, "2027-01-01", "schedule: '*/10 * * * *'\noverlap: allow\n"+yaml)
		w.jump(5005 * time.Minute)
		w.pass(5 * time.Minute)
		return w
	}
	outage("").want("Jan 1 00:10:00 499 missed", "Jan 4 11:20:00 catchup", "Jan 4 11:30:00 schedule")
	outage("catchup: none").want("Jan 1 00:10:00 500 missed", "Jan 4 11:30:00 schedule")
	outage("command: echo {{ ds }}").want(
		"Jan 1 00:10:00 142 missed", "Jan 1 23:50:00 catchup", "Jan 2 00:00:00 143 missed", "Jan 2 23:50:00 catchup",
		"Jan 3 00:00:00 143 missed", "Jan 3 23:50:00 catchup", "Jan 4 00:00:00 68 missed", "Jan 4 11:20:00 catchup",
		"Jan 4 11:30:00 schedule")
	all := outage("catchup: all").history()
	if len(all) != 501 || slices.ContainsFunc(all, func(e state.Entry) bool { return e.Run == nil }) {
		t.Errorf("catchup: all left %d entries, want 501 runs", len(all))
	}
}

func TestAnOutageLongerThanOnePlanIsOneRecord(t *testing.T) {
	w := newTickWorld(t, "2027-01-01", "schedule: '@every 1s'\nlate_limit: 1s\noverlap: allow")
	w.jump(24 * time.Hour)
	w.want("Jan 1 00:00:01 86397 missed", "Jan 1 23:59:58 catchup", "Jan 1 23:59:59 schedule", "Jan 2 00:00:00 schedule")
}

func TestCatchingUpWaitsForItsRuns(t *testing.T) {
	w := newTickWorld(t, "2027-01-01", "schedule: '@every 1s'\ncatchup: all")
	w.jump(30 * 24 * time.Hour)
	if got := len(w.history()); got != mostLive {
		t.Errorf("%d runs wait, want %d", got, mostLive)
	}
}

func TestAnEditedScheduleStartsFromNow(t *testing.T) {
	w := newTickWorld(t, "2027-01-01T12:00", "schedule: 0 16 * * *")
	w.pass(3 * time.Hour)
	w.define("schedule: 0 14 * * *")
	w.pass(26 * time.Hour)
	w.want("Jan 2 14:00:00 schedule")
}

func TestAnEditKeepsTheTicksThatWereDue(t *testing.T) {
	w := newTickWorld(t, "2027-01-01T12:00", "schedule: 0 13 * * *")
	w.now = instant(t, "2027-01-01T13:00:10")
	w.define("schedule: 0 14 * * *")
	w.pass(time.Hour)
	w.want("Jan 1 13:00:00 schedule", "Jan 1 14:00:00 schedule")
}

func TestAClockThatStepsBackDoublesNoTick(t *testing.T) {
	w := newTickWorld(t, "2027-01-01", "schedule: '*/30 * * * *'")
	w.pass(time.Hour)
	w.jump(-time.Hour)
	w.pass(90 * time.Minute)
	w.want("Jan 1 00:30:00 schedule", "Jan 1 01:00:00 schedule", "Jan 1 01:30:00 schedule")
}

func TestPausesAndCalendarsLeaveRecords(t *testing.T) {
	w := newTickWorld(t, "2027-01-01", "schedule: 0 6 * * *\ncalendar: {skip: [2027-01-02..2027-01-03]}")
	w.pass(4 * 24 * time.Hour)
	w.pause(true)
	w.now = w.now.Add(48 * time.Hour)
	w.pause(false)
	w.pass(24 * time.Hour)
	w.want("Jan 1 06:00:00 schedule", "Jan 2 06:00:00 2 calendar", "Jan 4 06:00:00 schedule", "Jan 5 06:00:00 2 paused", "Jan 7 06:00:00 schedule")
}

func TestJitterDelaysATickAndKeepsItsTime(t *testing.T) {
	w := newTickWorld(t, "2027-01-01", "schedule: 0 6 * * *\njitter: 1h")
	w.pass(8 * time.Hour)
	w.want("Jan 1 06:00:00 schedule")
	if run := w.history()[0].Run; run.Created.Sub(run.Stamp.At) <= time.Minute || run.Created.Sub(run.Stamp.At) >= time.Hour {
		t.Errorf("the run was made %v after its tick", run.Created.Sub(run.Stamp.At))
	}
}

func TestAFixedDelayCountsFromTheEndOfTheRun(t *testing.T) {
	w := newTickWorld(t, "2027-01-01", "schedule: '@after 10s'")
	w.pass(time.Hour)
	w.do(state.Command{Stop: &state.Stop{Run: "w"}})
	w.pass(time.Hour)
	w.do(state.Command{Stop: &state.Stop{Run: "w"}})
	w.jump(time.Hour)
	w.want("Jan 1 00:00:10 schedule", "Jan 1 01:00:10 schedule", "Jan 1 03:00:00 schedule")
}

func TestEveryTickIsAccountedForOnce(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] + "\n" }
		settings := func() string {
			return "schedule: '*/20 * * * *'\n" + pick("catchup: latest", "catchup: all", "catchup: none") +
				pick("overlap: queue", "overlap: skip", "overlap: replace", "overlap: allow") + pick("", "jitter: 15m") +
				pick("", "calendar: {skip: 2027-01-02}") + pick("", "command: echo {{ ds }}")
		}
		w := newTickWorld(t, "2027-01-01", settings())
		start, furthest := w.now, w.now
		for range 12 {
			d := time.Duration(random.IntN(600)) * time.Minute
			if random.IntN(3) == 0 { // to the moment between a tick's commit and its instant
				d = w.now.Add(d).Truncate(20*time.Minute).Sub(w.now) + 20*time.Minute - state.Lead/2
			}
			switch random.IntN(6) {
			case 0:
				w.pass(d)
			case 1:
				w.jump(d)
			case 2:
				w.jump(-d)
			case 3:
				w.now = w.now.Add(d)
			case 4:
				w.pause(random.IntN(2) == 0)
			case 5:
				w.define(settings())
			}
			if w.now.After(furthest) {
				furthest = w.now
			}
		}
		w.now = furthest.Truncate(20 * time.Minute).Add(39 * time.Minute)
		w.pass(0)
		next := start.Add(20 * time.Minute)
		for _, e := range w.history() {
			gap := e.Gap
			if e.Run != nil {
				gap = &state.Gap{From: e.Run.Stamp.At, To: e.Run.Stamp.At, Count: 1}
			}
			if !gap.From.Time().Equal(next) || gap.To.Sub(gap.From) != time.Duration(gap.Count-1)*20*time.Minute {
				t.Fatalf("seed %d: after %v comes %+v", seed, next, gap)
			}
			next = gap.To.Time().Add(20 * time.Minute)
		}
		if !next.After(w.now) {
			t.Fatalf("seed %d: at %v, the tick of %v is not accounted for", seed, w.now, next)
		}
	}
}
