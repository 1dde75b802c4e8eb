package state

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/run"
)

func (m *Machine) session(agent string, session uint64) (*Agent, error) {
	a, err := m.member(agent)
	if err == nil && a.Session != session {
		m.reply.Session = a.Session
		err = refuse(Conflict, "session %d of agent %s is over", session, a.Name)
	}
	return a, err
}

func (m *Machine) register(c *Register) error {
	a, err := m.session(c.Agent, c.Prior)
	if err != nil {
		return err
	}
	if role := c.Profile.Role; role.Master && !a.Allowed.Master || role.Worker && !a.Allowed.Worker {
		return refuse(Forbidden, "agent %s joined as %s and cannot be %s; join again with a token for that role", a.Name, a.Allowed, role)
	}
	if err := m.checkName(a.ID, c.Profile.Name); err != nil {
		return refuse(Forbidden, "%v", err)
	}
	sameJournal, rebooted := a.Journal == c.Journal, a.Boot != c.Boot
	if a.Lost {
		m.alertOnAgent(a, dag.AlertAgentBack, "")
	}
	a.Session++
	a.Profile, a.Boot, a.Journal, a.Abilities = c.Profile, c.Boot, c.Journal, c.Abilities
	a.Silent, a.Lost, a.SilentSince, a.LastWork, a.LastClaims = false, false, 0, 0, nil
	m.reply.Session = a.Session
	m.agentsChanged()

	has := map[dag.Token]bool{}
	for _, token := range c.Tokens {
		if has[token] = true; a.open[token] == nil {
			m.reply.Kill = append(m.reply.Kill, token)
		}
	}
	a.GivenUp = slices.DeleteFunc(a.GivenUp, func(g givenUp) bool { return !has[g.Token] })
	for _, e := range a.attempts() {
		switch {
		case has[e.token]:
			m.show(e, dag.Running, "")
		case sameJournal && !rebooted:
			m.finish(e, dag.Result{State: dag.Ready})
		case rebooted:
			m.finish(e, vanished(e, "its machine restarted while it ran"))
		default:
			m.finish(e, vanished(e, "its agent came back without a record of it"))
		}
	}
	if rebooted {
		m.oweBootRuns(a)
	}
	return nil
}

// vanished is the result of an attempt whose end nobody saw.
func vanished(e *entry, reason string) dag.Result {
	return dag.Result{State: dag.Lost, Reason: reason, InDoubt: e.def().SQL != nil}
}

// show changes how an open attempt looks.
func (m *Machine) show(e *entry, state dag.State, reason string) {
	if a := e.attempt(); a.State != state {
		a.State, a.Reason = state, reason
		e.run.Touch(e.ref)
		m.touch(e.run)
		note(&m.changes.Workflows, e.run.Workflow)
	}
}

// attempts lists the agent's open attempts, oldest first.
func (a *Agent) attempts() []*entry {
	return slices.SortedFunc(maps.Values(a.open), func(x, y *entry) int { return cmp.Compare(x.token, y.token) })
}

func (m *Machine) oweBootRuns(a *Agent) {
	for _, w := range m.workflows {
		if !w.Def.Timing.Reboot || w.Deleted || slices.Contains(w.Boots, a.ID) {
			continue
		}
		if !slices.ContainsFunc(w.Def.Tasks, func(t dag.Task) bool { return !a.Fits(&t) }) {
			w.Boots = append(w.Boots, a.ID)
			m.retime(w)
		}
	}
}

func (m *Machine) depart(c *Depart) error {
	a, err := m.session(c.Agent, c.Session)
	if err != nil {
		return err
	}
	if a.Silent {
		return refuse(Conflict, "agent %s was already silent", a.Name)
	}
	a.Grace = c.Grace
	m.hush(a, 0)
	m.agentsChanged()
	return nil
}

func (m *Machine) work(c *Work) error {
	a, err := m.session(c.Agent, c.Session)
	if err != nil {
		return err
	}
	if c.Seq > a.LastWork {
		a.LastWork, a.LastClaims = c.Seq, nil
		m.report(a, c)
		m.settle()
		for c.Claim {
			e := m.next(a)
			if e == nil {
				break
			}
			a.LastClaims = append(a.LastClaims, m.open(e, run.Attempt{Agent: a.ID, Lease: m.lease(a, e)}))
		}
	}
	for _, token := range a.LastClaims {
		if e := a.open[token]; e != nil && c.Seq == a.LastWork {
			m.reply.Claims = append(m.reply.Claims, m.claim(e))
		}
	}
	return nil
}

func (m *Machine) report(a *Agent, c *Work) {
	if c.EndGrace && !a.Silent {
		a.Grace = 0
	}
	if c.Condition != nil {
		before := a.Condition
		a.Condition = *c.Condition
		m.alertOnCondition(a, before)
		m.agentsChanged()
	}
	for _, saved := range c.Checkpoints {
		if e := a.open[saved.Token]; e != nil {
			e.copy().Checkpoint = saved.Pairs
		}
	}
	for _, result := range c.Results {
		if e := a.open[result.Token]; e != nil {
			m.finish(e, result)
		} else {
			m.noteLate(a, result)
		}
	}
}

// failPatience is how long work that cannot be redone outlives its agent's lease.
const failPatience = time.Hour

// patience is the lease of work that cannot be redone elsewhere, or that sets its own.
func (m *Machine) patience(a *Agent, e *entry) run.Lease {
	if own := e.def().LostAfter; own > 0 {
		own = max(own, min(a.LostAfter, minLostAfter))
		return run.Lease{Min: own, Max: own}
	}
	l := e.run
	lease := run.Lease{Min: a.LostAfter, Max: a.LostAfter + failPatience}
	if l.Cause == run.ByBackfill {
		return lease
	}
	// The tick after a run that stands for the past is no reason to hurry.
	if lease.Until = l.flow.NextTick; l.Stamp.Next > l.Created {
		lease.Until = max(lease.Until, l.Stamp.Next)
	}
	return lease
}

// minLostAfter keeps a task's own lost_after longer than an election.
const minLostAfter = 3 * time.Second

func (m *Machine) lease(a *Agent, e *entry) run.Lease {
	def := e.def()
	switch {
	case !m.otherFits(a, def):
		return run.Lease{}
	case def.LostAfter == 0 && run.Reruns(def) && e.copy().Agent == "":
		return run.Lease{Min: a.LostAfter, Max: a.LostAfter}
	}
	return m.patience(a, e)
}

func (m *Machine) otherFits(a *Agent, task *dag.Task) bool {
	return slices.ContainsFunc(m.agents, func(other *Agent) bool { return other != a && other.Fits(task) })
}

func (m *Machine) claim(e *entry) Claim {
	l, def := e.run, e.run.Graph().Handed(e.ref.Task)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%s", m.meta.Cluster, l.Seq, l.Name(e.ref)))
	c := Claim{
		Token: e.token, Run: l.Seq, Task: def, Values: l.Values(e.ref), Key: hex.EncodeToString(sum[:16]),
		Wanted: l.Graph().Wanted(e.ref.Task), Checkpoint: e.copy().Checkpoint, Lease: e.attempt().Lease, Now: m.now,
		Sealed: m.secretsOf(l.Workflow, def),
	}
	if def.InRunFolder() {
		c.Files = l.Graph().Def.Files
	}
	m.confine(&c, l.Graph().Def)
	if c.Wait = m.nowOr(l.Created).Sub(m.now); l.Deadline != 0 {
		c.Limit = max(l.Deadline.Sub(m.now)-c.Wait, time.Millisecond)
	}
	return c
}
