package state

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
	"example.com/sched/dag/schedule"
	"example.com/sched/dag/spec"
)

// dawn is when every test begins: a Monday.
var dawn = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)

// cluster plays the leader and the agents around one machine. An agent's id is its name.
type cluster struct {
	tb  testing.TB
	m   *Machine
	now time.Time
	// observe, if set, sees every entry of the log.
	observe func(data []byte, reply Reply)
	last    Command
}

func openMachine(tb testing.TB, path string) *Machine {
	tb.Helper()
	m, err := Open(path)
	must(tb, err)
	tb.Cleanup(func() { must(tb, m.Close()) })
	return m
}

func newMachine(tb testing.TB) *Machine {
	return openMachine(tb, filepath.Join(tb.TempDir(), "state.db"))
}

func newCluster(tb testing.TB) *cluster { return &cluster{tb: tb, m: newMachine(tb), now: dawn} }

func must(tb testing.TB, err error) {
	if err != nil {
		tb.Helper()
		tb.Fatal(err)
	}
}

// reader needs no lock: a test is the machine's only user.
func (c *cluster) reader() *Reader { return &Reader{m: c.m} }

func (c *cluster) send(command Command) Reply {
	command.Format, command.Now = Format, dag.At(c.now)
	data := Encode(&command)
	reply, err := c.m.Apply(c.m.Index()+1, data)
	must(c.tb, err)
	c.m.Publish()
	if c.last = command; c.observe != nil {
		c.observe(data, reply)
	}
	return reply
}

// ask sends a command as a person would.
func (c *cluster) ask(command Command) Reply {
	command.ID = fmt.Sprint("request ", c.m.Index())
	return c.send(command)
}

func (c *cluster) accepted(reply Reply) Reply {
	if reply.Refusal != nil {
		c.tb.Helper()
		c.tb.Fatal(reply.Refusal)
	}
	return reply
}

const lostAfter = 20 * time.Second

func (c *cluster) join(name string, slots int, labels ...dag.Pair) {
	role := Role{Master: true, Worker: true}
	c.send(Command{Found: &Found{Cluster: "test", Founder: Admit{Agent: name, Name: name, Allowed: role}}})
	c.accepted(c.send(Command{Admit: &Admit{Agent: name, Name: name, Allowed: role}}))
	profile := Profile{Name: name, Role: role, Labels: labels, Slots: slots, LostAfter: lostAfter}
	c.accepted(c.send(Command{Register: &Register{Agent: name, Profile: profile, Boot: "boot", Journal: "journal"}}))
}

// register starts a new session. Each suffix that is not empty makes a new id.
func (c *cluster) register(name, bootSuffix, journalSuffix string, tokens []dag.Token) Reply {
	a := c.m.agent(name)
	return c.send(Command{Register: &Register{
		Agent: name, Prior: a.Session, Profile: a.Profile, Boot: a.Boot + bootSuffix, Journal: a.Journal + journalSuffix, Tokens: tokens,
	}})
}

func (c *cluster) work(name string, w Work) Reply {
	a := c.m.agent(name)
	w.Agent, w.Session, w.Seq = name, a.Session, a.LastWork+1
	return c.send(Command{Work: &w})
}

func (c *cluster) silence(name string, length time.Duration) {
	c.send(Command{Silence: &Silence{Agent: name, Session: c.m.agent(name).Session, For: length}})
}

func (c *cluster) apply(source string) Reply {
	defs, err := spec.Parse(spec.Input{Path: "/flows/w.yaml", Data: []byte(source)})
	must(c.tb, err)
	return c.ask(Command{Apply: &Apply{Definitions: defs, Zone: "UTC"}})
}

func (c *cluster) schedule(workflow string) *schedule.Schedule {
	timing := dag.Timing{Timezone: "UTC"}
	if w := c.m.workflows[workflow]; w != nil {
		timing = w.Def.Timing
	}
	s, err := schedule.Compile(workflow, timing)
	must(c.tb, err)
	return s
}

func (c *cluster) trigger(workflow string) Reply {
	return c.ask(Command{Trigger: &Trigger{Workflow: workflow, Stamp: run.StampNow(c.schedule(workflow), c.now)}})
}

// due plans the next ticks of a workflow, one for each fate: "run", "late" or a GapKind.
func (c *cluster) due(workflow string, fates ...string) Due {
	w, s := c.m.workflows[workflow], c.schedule(workflow)
	due := Due{Workflow: workflow, Revision: w.Revision, From: w.Cursor, To: w.Cursor, EndsFormer: len(w.Former) > 0}
	for _, fate := range fates {
		tick, _ := s.Next(due.To.Time())
		due.To = dag.At(tick)
		step := Step{Run: new(run.NewStamp(s, tick)), Late: fate == "late"}
		if fate != "run" && fate != "late" {
			step = Step{Gap: &Gap{From: due.To, To: due.To, Count: 1, Kind: GapKind(fate)}}
		}
		if due.Steps = append(due.Steps, step); fate == string(GapMissed) {
			step.Gap.Detail = "catchup: " + string(w.Def.Catchup)
		}
	}
	return due
}

// days lists the first n ticks from a time on.
func (c *cluster) days(workflow string, from time.Time, n int) []run.Stamp {
	s := c.schedule(workflow).Unbounded()
	var stamps []run.Stamp
	for tick := from.Add(-time.Second); len(stamps) < n; {
		tick, _ = s.Next(tick)
		stamps = append(stamps, run.NewStamp(s, tick))
	}
	return stamps
}

// passTime moves the clock, and does what a leader would on the way.
func (c *cluster) passTime(until time.Time) {
	for at := c.reader().NextTimer(); at != 0 && !at.Time().After(until); at = c.reader().NextTimer() {
		if at.Time().After(c.now) {
			c.now = at.Time()
		}
		c.send(Command{Advance: &Advance{}})
	}
	if until.After(c.now) {
		c.now = until
	}
	for _, a := range c.m.agents {
		length := dag.At(c.now).Sub(a.SilentSince)
		if a.Silent && c.reader().SilenceDue(a.ID, length, dag.At(c.now)) {
			if c.silence(a.ID, length); c.reader().SilenceDue(a.ID, length, dag.At(c.now)) {
				c.tb.Fatalf("the silence of %s is still due after it was sent", a.ID)
			}
		}
	}
}

// copyInto replaces the state of one machine with a snapshot of another.
func copyInto(tb testing.TB, to, from *Machine) {
	snapshot, err := from.Snapshot()
	must(tb, err)
	var data bytes.Buffer
	_, err = snapshot.WriteRecords(tb.Context(), &data)
	snapshot.Release()
	must(tb, err)
	must(tb, to.Restore(&data))
}

func digest(tb testing.TB, m *Machine) string {
	sum, err := m.Digest()
	must(tb, err)
	return sum
}

// follow gives a replica an entry, and checks its reply against the leader's.
func follow(tb testing.TB, replica *Machine, data []byte, want Reply) {
	got, err := replica.Apply(replica.Index()+1, data)
	must(tb, err)
	if !bytes.Equal(Encode(&got), Encode(&want)) {
		tb.Fatalf("a replica replied %+v, the leader %+v", got, want)
	}
}
