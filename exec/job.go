// Package exec runs attempts. They run in the task keeper, a child process that
// outlives its agent, so that restarting an agent disturbs none of them.
package exec

import (
	"time"

	"example.com/sched/dag"
)

// Job is one attempt, with all that the keeper needs to run it.
type Job struct {
	Token  dag.Token  `json:"token"`
	Task   dag.Task   `json:"task"` // Shell.Workdir and Docker.Folder are absolute here
	Values dag.Values `json:"values"`

	Agent          string     `json:"agent"`
	IdempotencyKey string     `json:"key"`
	Checkpoint     []dag.Pair `json:"checkpoint,omitempty"`
	// Secrets are those that the task names. They are never written to disk.
	Secrets []dag.Pair `json:"secrets,omitempty"`

	// Log is the attempt's log file. Its folder may not exist yet.
	Log string `json:"log"`

	// Wanted names the outputs that later tasks read. An HTTP or SQL task keeps
	// only these, so that a large response that nobody reads costs nothing.
	Wanted []string `json:"wanted,omitempty"`

	// Limit, if not zero, is what is left of the run's timeout. The attempt
	// times out at the sooner of this and the task's own timeout.
	Limit time.Duration `json:"limit,omitempty"`
	Lease Lease         `json:"lease,omitzero"`
	// NotBefore, if set, is when the attempt is to begin.
	NotBefore Uptime `json:"not_before,omitempty"`
}

// Lease says by when a job must be dead if the agent stops renewing: at Until,
// but no sooner than Min and no later than Max after the last renewal. The zero
// Lease never ends.
type Lease struct {
	Min   time.Duration `json:"min"`
	Max   time.Duration `json:"max"`
	Until Uptime        `json:"until"`
}

// Uptime is a reading of the machine's clock that never steps and that counts
// time spent suspended. Every process of one boot reads the same clock.
type Uptime time.Duration
