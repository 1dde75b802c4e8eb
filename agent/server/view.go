package server

import (
	"time"

	"example.com/sched/dag"
	"example.com/sched/raftstore/state"
)

// view is the replica, held still, at one reading of the clock. Commands wait
// while there is one, so long answers are made from several.
type view struct {
	*state.Reader
	s   *Server
	now time.Time

	// wide says that the answer is for someone who sees every namespace.
	wide bool

	explaining []string // see whyRun
}

// look returns what query finds, which must not point into the replica.
func look[T any](s *Server, query func(*view) (T, error)) (found T, err error) {
	err = s.cfg.Machine.View(func(r *state.Reader) error {
		found, err = query(&view{Reader: r, s: s, now: time.Now()})
		return err
	})
	return found, err
}

// timetable returns that of a workflow that the replica has.
func (v *view) timetable(workflow string) *timetable {
	w, _ := v.Remembered(workflow)
	return v.s.timetables.of(w.Def, func(name string) bool { return !v.Remembers(name) })
}

// timetable returns that of a workflow in force.
func (s *Server) timetable(workflow string) (*timetable, error) {
	t, err := look(s, func(v *view) (*timetable, error) {
		w, err := v.Workflow(workflow)
		if err != nil {
			return nil, err
		}
		return v.timetable(w.Name), nil
	})
	if err != nil {
		return nil, err
	}
	return t, t.err
}

func (v *view) agentName(id string) string {
	if a := v.Agent(id); a != nil {
		return a.Name
	}
	return id
}

func optionalTime(i dag.Instant) *time.Time {
	if i == 0 {
		return nil
	}
	return new(i.Time())
}
