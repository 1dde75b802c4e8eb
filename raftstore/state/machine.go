// Package state is the replicated state: the commands that change it and the
// queries that read it. Replicas that apply the same commands hold the same
// state, so nothing here reads a clock or a time zone.
//
// What is alive (agents, workflows, runs that have not ended) is in memory.
// History is in a bbolt file that is derived from the log and is not synced.
package state

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/sched/dag"
)

// Machine applies commands. It is safe for concurrent use.
type Machine struct {
	mu    sync.Mutex
	store *store
	memory
	feed
	alertsChanged chan struct{} // nil while nobody waits
	rebuild       Rebuilder
	removals      removals

	// The command being applied.
	now   dag.Instant
	reply Reply
}

// memory is the part of the state that save writes out. All of it but meta,
// agents, workflows and live is derived from those four.
type memory struct {
	meta      meta
	agents    []*Agent // by name
	workflows map[string]*Workflow
	live      map[uint64]*liveRun

	replies    map[string]Reply
	byName     []*Workflow            // see sortedWorkflows
	followers  map[string][]*Workflow // by the workflow that their `after` names
	waiters    map[string]map[uint64]*liveRun
	attempts   map[dag.Token]*entry
	lanes      map[laneKey]*lane
	fronts     queue[*lane]                    // the lanes, by the rank of their first entries
	holders    map[string]map[dag.Token]*entry // by pool
	timers     queue[timer]
	sharesUsed map[string]int // attempts on agents, by namespace
	// ready counts the entries in lanes, and readyChildren the sub-workflows among them.
	ready, readyChildren int
	// definitions counts the changes of definitions that this replica has seen.
	definitions int
	ended       recentRuns

	alerts alerting // saved too

	unsettled []*liveRun
	unpumped  []*Workflow
}

type meta struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster,omitempty"`
	Index   uint64 `json:"index"`
	// Now is that of the last command.
	Now dag.Instant `json:"now,omitempty"`

	Epoch Epoch `json:"epoch,omitzero"`

	LastSeq   uint64       `json:"last_seq,omitempty"`
	LastToken dag.Token    `json:"last_token,omitempty"`
	Pools     []Pool       `json:"pools,omitempty"`   // by name
	Secrets   []Secret     `json:"secrets,omitempty"` // by name
	SecretKey string       `json:"secret_key,omitempty"`
	Answered  []remembered `json:"answered,omitempty"`

	Access   permissions `json:"access,omitzero"`
	LastDeed uint64      `json:"last_deed,omitempty"`
	Totals   Totals      `json:"totals,omitzero"`
}

type remembered struct {
	ID    string      `json:"id"`
	At    dag.Instant `json:"at"`
	Reply Reply       `json:"reply"`
}

// Replies are kept for longer than anyone retries a command.
const (
	rememberFor  = time.Minute
	rememberMost = 100_000
)

func newMemory() memory {
	return memory{
		meta:       meta{Format: firstFormat},
		workflows:  map[string]*Workflow{},
		live:       map[uint64]*liveRun{},
		replies:    map[string]Reply{},
		waiters:    map[string]map[uint64]*liveRun{},
		attempts:   map[dag.Token]*entry{},
		lanes:      map[laneKey]*lane{},
		holders:    map[string]map[dag.Token]*entry{},
		sharesUsed: map[string]int{},
	}
}

// Apply carries out the command at an index of the log, unless the machine is
// already past it. After an error the machine no longer follows the log.
func (m *Machine) Apply(index uint64, data []byte) (reply Reply, err error) {
	err = m.locked(func() error {
		reply, err = m.applyEntry(index, data)
		return err
	})
	return reply, err
}

func (m *Machine) applyEntry(index uint64, data []byte) (Reply, error) {
	command, err := Decode[Command](data)
	if err != nil {
		return Reply{}, fmt.Errorf("log entry %d is damaged: %w", index, err)
	}
	if index <= m.meta.Index {
		return Reply{Index: index}, nil
	}
	before := m.meta.Index
	m.meta.Index = index
	if first, ok := m.replies[command.ID]; ok {
		return first, nil
	}
	m.meta.Now, m.now, m.reply = command.Now, command.Now, Reply{Index: index}
	switch err := m.carryOut(command); {
	case errors.Is(err, errUnknown):
		m.meta.Index = before
		m.store.err = fmt.Errorf("log entry %d was written by a newer sched (format %d; this one knows %d): upgrade this agent", index, command.Format, Format)
		return Reply{}, m.store.err
	case err != nil && !errors.As(err, &m.reply.Refusal):
		m.reply.Refusal = &Refusal{Kind: Conflict, Message: err.Error()}
	case err == nil:
		m.record(command)
	}
	m.settle()
	m.reply.Wake = m.reply.Wake || m.ready > 0 || command.Work == nil
	m.remember(command.ID)
	m.store.commitIfLarge()
	return m.reply, m.store.err
}

// errUnknown is the outcome of a command that a newer sched wrote.
var errUnknown = errors.New("unknown command")

func (m *Machine) carryOut(c *Command) error {
	switch {
	case c.Format > Format:
	case c.Work != nil:
		return m.work(c.Work)
	case c.Ticks != nil:
		return m.ticks(c.Ticks)
	case c.Trigger != nil:
		return m.trigger(c.Trigger)
	case c.Advance != nil:
		return m.advance(c.Advance)
	case c.Apply != nil:
		return m.apply(c.Apply)
	case c.Pause != nil:
		return m.pause(c.Pause)
	case c.Stop != nil:
		return m.stop(c.Stop)
	case c.Rerun != nil:
		return m.rerun(c.Rerun)
	case c.Mark != nil:
		return m.mark(c.Mark)
	case c.Backfill != nil:
		return m.backfill(c.Backfill)
	case c.SetState != nil:
		return m.setState(c.SetState)
	case c.SetPool != nil:
		return m.setPool(c.SetPool)
	case c.SetSecret != nil:
		return m.setSecret(c.SetSecret)
	case c.Rekey != nil:
		return m.rekey(c.Rekey)
	case c.SetGrant != nil:
		return m.setGrant(c.SetGrant)
	case c.SetAPIKey != nil:
		return m.setAPIKey(c.SetAPIKey)
	case c.SetNamespace != nil:
		return m.setNamespace(c.SetNamespace)
	case c.Note != nil:
		return nil
	case c.TrimTrail != nil:
		return m.trimTrail(c.TrimTrail)
	case c.Trim != nil:
		return m.trim(c.Trim)
	case c.Found != nil:
		return m.found(c.Found)
	case c.Admit != nil:
		return m.admit(c.Admit)
	case c.Drain != nil:
		return m.drain(c.Drain)
	case c.Remove != nil:
		return m.remove(c.Remove)
	case c.Register != nil:
		return m.register(c.Register)
	case c.Depart != nil:
		return m.depart(c.Depart)
	case c.Silence != nil:
		return m.silence(c.Silence)
	case c.SetChannel != nil:
		return m.setChannel(c.SetChannel)
	case c.RemoveChannel != nil:
		return m.removeChannel(c.RemoveChannel)
	case c.Release != nil:
		return m.release(c.Release)
	case c.ReportBackup != nil:
		return m.reportBackup(c.ReportBackup)
	case c.Deliver != nil:
		return m.deliver(c.Deliver)
	}
	return errUnknown
}

func (m *Machine) remember(id string) {
	answered := m.meta.Answered
	for len(answered) > rememberMost || len(answered) > 0 && m.now.Sub(answered[0].At) > rememberFor {
		delete(m.replies, answered[0].ID)
		answered = answered[1:]
	}
	if id != "" && m.reply.Refusal == nil {
		m.replies[id] = m.reply
		answered = append(answered, remembered{id, m.now, m.reply})
	}
	m.meta.Answered = answered
}

// Index is that of the last command applied.
func (m *Machine) Index() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.meta.Index
}

// View calls read with the state held still. Commands wait meanwhile, so read
// must be quick. It must change nothing, and keep nothing that it reached
// through a pointer, except definitions, which never change. If it meets a
// damaged file, it is cut short and called again.
func (m *Machine) View(read func(*Reader) error) error {
	return m.locked(func() error { return read(&Reader{m: m}) })
}

// ErrClosed is the answer of a machine after Close.
var ErrClosed = errors.New("the agent is stopping")
