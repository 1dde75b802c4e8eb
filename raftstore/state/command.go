package state

import (
	"fmt"
	"time"

	"example.com/sched/dag"
	"example.com/sched/dag/access"
	"example.com/sched/dag/run"
)

// Command is one entry of the log. Exactly one of its pointers is set. Every
// command is safe to apply twice: by its ID, or by a check of its own.
type Command struct {
	// Format is the oldest that can express the command; see Machine.Stamp.
	Format int `json:"format"`
	// Now is the leader's clock when it proposed the command.
	Now dag.Instant `json:"now"`
	// ID is random, and set on what a person asks for. A second command with
	// the same ID within a minute gets the first one's reply.
	ID string `json:"id,omitempty"`
	// Actor, if set, is who asked. The command then enters the audit trail.
	Actor access.Actor `json:"actor,omitzero"`

	Apply    *Apply    `json:"apply,omitempty"`
	Pause    *Pause    `json:"pause,omitempty"`
	Trigger  *Trigger  `json:"trigger,omitempty"`
	Stop     *Stop     `json:"stop,omitempty"`
	Rerun    *Rerun    `json:"rerun,omitempty"`
	Mark     *Mark     `json:"mark,omitempty"`
	Backfill *Backfill `json:"backfill,omitempty"`
	SetState *SetState `json:"set_state,omitempty"`
	SetPool  *SetPool  `json:"set_pool,omitempty"`

	SetChannel    *SetChannel    `json:"set_channel,omitempty"`
	RemoveChannel *RemoveChannel `json:"remove_channel,omitempty"`
	Deliver       *Deliver       `json:"deliver,omitempty"`

	SetSecret *SetSecret `json:"set_secret,omitempty"`
	Rekey     *Rekey     `json:"rekey,omitempty"`

	SetGrant     *SetGrant     `json:"set_grant,omitempty"`
	SetAPIKey    *SetAPIKey    `json:"set_api_key,omitempty"`
	SetNamespace *SetNamespace `json:"set_namespace,omitempty"`
	Note         *Note         `json:"note,omitempty"`
	TrimTrail    *TrimTrail    `json:"trim_trail,omitempty"`

	Ticks   *Ticks   `json:"ticks,omitempty"`
	Advance *Advance `json:"advance,omitempty"`
	Silence *Silence `json:"silence,omitempty"`
	Trim    *Trim    `json:"trim,omitempty"`

	Found  *Found  `json:"found,omitempty"`
	Admit  *Admit  `json:"admit,omitempty"`
	Drain  *Drain  `json:"drain,omitempty"`
	Remove *Remove `json:"remove,omitempty"`

	Release      *Release      `json:"release,omitempty"`
	ReportBackup *ReportBackup `json:"report_backup,omitempty"`

	Register *Register `json:"register,omitempty"`
	Work     *Work     `json:"work,omitempty"`
	Depart   *Depart   `json:"depart,omitempty"`
}

// Reply is the outcome of a command.
type Reply struct {
	// Index is the command's place in the log. A replica that has applied it
	// shows the command's effect.
	Index   uint64   `json:"index"`
	Refusal *Refusal `json:"refusal,omitempty"`
	// Wake says that other agents should learn of the commit at once.
	Wake bool `json:"wake,omitempty"`

	Run   string   `json:"run,omitempty"` // the run or backfill made or acted on
	Tasks []string `json:"tasks,omitempty"`
	Known bool     `json:"known,omitempty"` // a trigger's key had a run already
	// Versions are those of an Apply's Definitions afterwards, in their order.
	Versions []int `json:"versions,omitempty"`

	Session uint64      `json:"session,omitempty"` // of Register, also when it is refused
	Kill    []dag.Token `json:"kill,omitempty"`    // of Register: attempts that no longer count
	Claims  []Claim     `json:"claims,omitempty"`
}

// Refusal says why a command changed nothing, or why a query has no answer.
type Refusal struct {
	Kind    RefusalKind `json:"kind"`
	Message string      `json:"message"`
}

func (r *Refusal) Error() string { return r.Message }

// RefusalKind sorts refusals for the API.
type RefusalKind string

// The kinds of refusal.
const (
	Invalid   RefusalKind = "invalid"
	NotFound  RefusalKind = "not_found"
	Conflict  RefusalKind = "conflict"
	Forbidden RefusalKind = "forbidden"
)

func refuse(kind RefusalKind, format string, args ...any) error {
	return &Refusal{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Apply puts definitions in force and deletes workflows, all or none.
type Apply struct {
	Definitions []dag.Workflow `json:"definitions,omitempty"`
	// Zone is for a new workflow whose definition names none.
	Zone   string   `json:"zone,omitempty"`
	Delete []string `json:"delete,omitempty"`
}

// Pause pauses or resumes a workflow.
type Pause struct {
	Workflow string `json:"workflow"`
	Paused   bool   `json:"paused"`
	// Reset brings a cursor in the future back to now.
	Reset bool `json:"reset,omitempty"`
}

// Trigger asks for a run.
type Trigger struct {
	Workflow  string      `json:"workflow"`
	Stamp     run.Stamp   `json:"stamp"`
	Params    []dag.Pair  `json:"params,omitempty"`
	NotBefore dag.Instant `json:"not_before,omitempty"`
	Key       string      `json:"key,omitempty"`
}

// Stop stops a run, one of its tasks, or a backfill. Here and below, Run may
// also be the name of a workflow.
type Stop struct {
	Run  string `json:"run"`
	Task string `json:"task,omitempty"`
	Kill bool   `json:"kill,omitempty"`
}

// Rerun redoes what did not succeed, or Task and all after it, or All.
type Rerun struct {
	Run   string `json:"run"`
	Task  string `json:"task,omitempty"`
	All   bool   `json:"all,omitempty"`
	Force bool   `json:"force,omitempty"`
}

// Mark declares a task Success or Skipped.
type Mark struct {
	Run   string    `json:"run"`
	Task  string    `json:"task"`
	State dag.State `json:"state"`
}

// Redo says which ticks a backfill runs although they have a run.
type Redo string

// The choices.
const (
	RedoNone   Redo = "none"
	RedoFailed Redo = "failed"
	RedoAll    Redo = "all"
)

// MaxBackfill is the most ticks of one backfill.
const MaxBackfill = 100_000

// Backfill asks for a run for each tick, oldest first.
type Backfill struct {
	Workflow string      `json:"workflow"`
	Ticks    []run.Stamp `json:"ticks,omitempty"`
	Redo     Redo        `json:"redo"`
	Parallel int         `json:"parallel"`
	Params   []dag.Pair  `json:"params,omitempty"`
}

// SetState sets or removes a key of a workflow's state.
type SetState struct {
	Workflow string `json:"workflow"`
	Key      string `json:"key"`
	Value    string `json:"value,omitempty"`
	Remove   bool   `json:"remove,omitempty"`
}

// SetPool sets the slots of a pool, or puts it back to DefaultPoolSlots.
type SetPool struct {
	Name   string `json:"name"`
	Slots  int    `json:"slots,omitempty"`
	Remove bool   `json:"remove,omitempty"`
}

// Ticks moves the cursors of workflows and accounts for every tick on the way.
type Ticks struct {
	Due []Due `json:"due"`
}

// Due is the ticks of one workflow after From, up to and including To. It is a
// no-op unless the workflow still has this cursor and revision.
type Due struct {
	Workflow string      `json:"workflow"`
	Revision uint64      `json:"revision"`
	From     dag.Instant `json:"from"`
	To       dag.Instant `json:"to"`
	Steps    []Step      `json:"steps,omitempty"`
	// Ahead, if set, is when the one tick of Steps fires; see Lead.
	Ahead dag.Instant `json:"ahead,omitempty"`
	// EndsFormer says that the oldest former timing has no more ticks.
	EndsFormer bool `json:"ends_former,omitempty"`
	// Boot, if set, is the stamp for the runs of the workflow's Boots.
	Boot *run.Stamp `json:"boot,omitempty"`
}

// Step is a tick that is to run, or a stretch that is not.
type Step struct {
	Run  *run.Stamp `json:"run,omitempty"`
	Late bool       `json:"late,omitempty"`
	Gap  *Gap       `json:"gap,omitempty"`
}

// Advance fires the timers that are due: retries, timeouts, delayed triggers.
type Advance struct{}

// Silence says that the leader has renewed no lease of this session for this
// long, and never will again. The agent takes no tasks until it registers.
type Silence struct {
	Agent   string        `json:"agent"`
	Session uint64        `json:"session"`
	For     time.Duration `json:"for"`
}

// Found names a new cluster and admits its first agent. Later ones are no-ops.
type Found struct {
	Cluster string `json:"cluster"`
	Founder Admit  `json:"founder"`
}

// Admit makes an agent a member.
type Admit struct {
	Agent string `json:"agent"`
	Name  string `json:"name"`
	// Allowed is the most that the agent may register as.
	Allowed Role `json:"allowed"`
	// Namespaces, if there are any, are the only ones that the agent serves.
	Namespaces []string `json:"namespaces,omitempty"`
}

// Drain keeps an agent from taking new runs, or lets it again.
type Drain struct {
	Agent    string `json:"agent"`
	Draining bool   `json:"draining"`
}

// Remove ends a membership for good. What the agent was running is given up by
// later Silence commands, once its leases have ended.
type Remove struct {
	Agent string `json:"agent"`
}

// Register starts a session of an agent, and squares the cluster's view of its
// attempts with what the agent has.
type Register struct {
	Agent string `json:"agent"`
	// Prior is the session that this one replaces, so that a delayed Register
	// cannot act on an old inventory.
	Prior   uint64  `json:"prior"`
	Profile Profile `json:"profile"`
	Boot    string  `json:"boot"`
	// Journal is the id of the keeper's journal. While it stays the same, an
	// attempt that is not among Tokens never started.
	Journal string      `json:"journal"`
	Tokens  []dag.Token `json:"tokens,omitempty"` // running, or with a result still to be sent
	// Abilities replaces those of the agent's Condition.
	Abilities []dag.Ability `json:"abilities,omitempty"`
}

// Work reports results and claims tasks. An agent has one in flight at a time,
// and gets the same claims if it sends the same Seq again.
type Work struct {
	Agent       string       `json:"agent"`
	Session     uint64       `json:"session"`
	Seq         uint64       `json:"seq"`
	Results     []dag.Result `json:"results,omitempty"`
	Checkpoints []Checkpoint `json:"checkpoints,omitempty"`
	Claim       bool         `json:"claim,omitempty"`
	// Condition, if set, replaces the agent's.
	Condition *Condition `json:"condition,omitempty"`
	// EndGrace says that the keeper's leases are of normal length again.
	EndGrace bool `json:"end_grace,omitempty"`
}

// Checkpoint is what a running attempt has saved for the next one.
type Checkpoint struct {
	Token dag.Token  `json:"token"`
	Pairs []dag.Pair `json:"pairs"`
}

// Depart announces a planned stop, and lengthens the agent's leases by Grace.
type Depart struct {
	Agent   string        `json:"agent"`
	Session uint64        `json:"session"`
	Grace   time.Duration `json:"grace"`
}

// Claim is an attempt that an agent is to start.
type Claim struct {
	Token      dag.Token     `json:"token"`
	Run        uint64        `json:"run"` // its Seq
	Task       *dag.Task     `json:"task"`
	Values     dag.Values    `json:"values"`
	Key        string        `json:"key"` // the same for every attempt
	Wanted     []string      `json:"wanted,omitempty"`
	Checkpoint []dag.Pair    `json:"checkpoint,omitempty"`
	Files      []dag.File    `json:"files,omitempty"`
	Limit      time.Duration `json:"limit,omitempty"` // what is left of the run's timeout
	Lease      run.Lease     `json:"lease,omitzero"`
	Now        dag.Instant   `json:"now"` // on the leader's clock, like Lease.Until
	// Wait is how long the attempt is not to start yet; see Lead.
	Wait time.Duration `json:"wait,omitempty"`

	// Sealed holds the secrets that the task names. The leader opens them into
	// Secrets on the way to the worker, or says in Fault why it cannot.
	Sealed  []Secret   `json:"sealed,omitempty"`
	Secrets []dag.Pair `json:"secrets,omitempty"`
	Fault   string     `json:"fault,omitempty"`
}
