package exec

import (
	"bufio"
	"encoding/json"
	"io"

	"github.com/fxamacker/cbor/v2"

	"example.com/sched/dag"
)

// An agent and a keeper exchange lines of JSON. They may be of different
// releases, so fields may be added but never change their meaning.

// hello is the keeper's first line. Events follow it.
type hello struct {
	Build    string       `json:"build"` // empty once it takes no new tasks
	Running  []dag.Token  `json:"running,omitempty"`
	Finished []dag.Result `json:"finished,omitempty"`
}

// order is a line from the agent.
type order struct {
	Start  *Job        `json:"-"`
	Stop   *dag.Token  `json:"stop,omitempty"`
	Force  bool        `json:"force,omitempty"`
	Renew  *Uptime     `json:"renew,omitempty"`
	Forget []dag.Token `json:"forget,omitempty"`
	// Retire has the keeper take no new task and end with its last one.
	Retire bool `json:"retire,omitempty"`
	// JobBytes is the length of Start, which follows the line as CBOR: that is
	// far quicker to read. Only a keeper of the agent's own build is given jobs.
	JobBytes int `json:"job_bytes,omitempty"`
}

func writeLine[T any](w io.Writer, message T) error { return json.NewEncoder(w).Encode(&message) }

func writeOrder(w io.Writer, o order) error {
	if o.Start == nil {
		return writeLine(w, o)
	}
	job, err := cbor.Marshal(o.Start)
	if o.JobBytes = len(job); err == nil {
		err = writeLine(w, o)
	}
	if err == nil {
		_, err = w.Write(job)
	}
	return err
}

func readOrder(r *bufio.Reader) (o order, err error) {
	line, err := r.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &o)
	}
	if err != nil || o.JobBytes == 0 {
		return o, err
	}
	job := make([]byte, o.JobBytes)
	if _, err = io.ReadFull(r, job); err == nil {
		err = dag.CBOR.Unmarshal(job, &o.Start)
	}
	return o, err
}

// transmit writes what is queued until the queue is closed or the peer is gone.
func transmit[T any](q *queue[T], w io.Writer, write func(io.Writer, T) error) {
	defer q.close()
	buffer := bufio.NewWriter(w)
	for batch := q.take(); batch != nil; batch = q.take() {
		for i := range batch {
			if write(buffer, batch[i]) != nil {
				return
			}
		}
		if buffer.Flush() != nil {
			return
		}
	}
}
