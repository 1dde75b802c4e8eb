package server

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/sched/agent/api"
	"example.com/sched/dag/schedule"
	"example.com/sched/raftstore/state"
)

// rowsAtOnce is how many rows of a list are made in one view.
const rowsAtOnce = 256

func (s *Server) workflowNames() ([]string, error) {
	return look(s, func(v *view) (names []string, _ error) {
		all := v.Workflows()
		names = make([]string, 0, len(all))
		for _, w := range all {
			if !w.Deleted {
				names = append(names, w.Name)
			}
		}
		return names, nil
	})
}

// visit calls each with the named workflows, which may have been deleted.
func (s *Server) visit(names []string, each func(*view, *state.Workflow)) error {
	for some := range slices.Chunk(names, rowsAtOnce) {
		_, err := look(s, func(v *view) (none, error) {
			for _, name := range some {
				if w, err := v.Remembered(name); err == nil {
					each(v, w)
				}
			}
			return none{}, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) rows(names []string) (rows []api.Workflow, deleted []string, err error) {
	rows = make([]api.Workflow, 0, len(names))
	err = s.visit(names, func(v *view, w *state.Workflow) {
		if w.Deleted {
			deleted = append(deleted, w.Name)
		} else {
			rows = append(rows, v.row(w))
		}
	})
	return rows, deleted, err
}

func (s *Server) workflows(c *call, _ none) ([]api.Workflow, error) {
	names, err := s.workflowNames()
	if err != nil {
		return nil, err
	}
	limit, err := c.number("limit")
	if err != nil {
		return nil, err
	}
	brief, err := c.truth("brief")
	if err != nil {
		return nil, err
	}
	troubled, err := c.truth("attention")
	if err != nil {
		return nil, err
	}
	after, prefix := c.URL.Query().Get("after"), c.URL.Query().Get("prefix")
	names = slices.DeleteFunc(c.visible(names), func(name string) bool { return name <= after || !strings.HasPrefix(name, prefix) })
	if troubled {
		if names, err = s.needingAttention(names); err != nil {
			return nil, err
		}
	}
	names = names[:min(len(names), cmp.Or(limit, len(names)))]
	row := (*view).row
	if brief {
		row = (*view).briefRow
	}
	rows := make([]api.Workflow, 0, len(names))
	err = s.visit(names, func(v *view, w *state.Workflow) {
		if !w.Deleted {
			rows = append(rows, row(v, w))
		}
	})
	return rows, err
}

func (v *view) row(w *state.Workflow) api.Workflow {
	row := v.briefRow(w)
	row.Recent = make([]api.Outcome, len(w.Recent))
	for i, o := range w.Recent {
		row.Recent[i] = api.Outcome{State: o.State, Took: o.Took}
	}
	return row
}

func (v *view) briefRow(w *state.Workflow) api.Workflow {
	t := v.timetable(w.Name)
	row := api.Workflow{
		Name: w.Name, Schedule: t.text, Paused: w.Paused, Words: t.words, Timezone: t.Zone().String(),
		Description: w.Def.Description, Version: w.Version, Running: w.Running(), Queued: w.Live() - w.Running(),
		Attention: v.attention(w, t),
	}
	if next := v.nextFire(w, t); !next.IsZero() && !w.Paused {
		row.Next = &next
	}
	if latest := v.Latest(w); latest != nil {
		row.Latest = new(v.summary(latest))
	}
	return row
}

func (s *Server) definition(c *call, _ none) (api.Definition, error) {
	number, err := c.number("version")
	if err != nil {
		return api.Definition{}, err
	}
	version, err := look(s, func(v *view) (*state.Version, error) {
		find := v.Remembered
		if number == 0 {
			find = v.Workflow
		}
		w, err := find(c.PathValue("name"))
		if err != nil {
			return nil, err
		}
		number = cmp.Or(number, w.Version)
		if version := v.Version(w.Name, number); version != nil {
			return version, nil
		}
		return nil, fail(api.NotFound, "%s has no version %d; the newest is %d", w.Name, number, w.Version)
	})
	if err != nil {
		return api.Definition{}, err
	}
	def := &version.Def
	answer := api.Definition{
		Name: def.Name, Version: number, Path: def.Path, Source: def.Source, Timezone: newTimetable(def).Zone().String(),
		AppliedAt: version.AppliedAt.Time(), Params: def.Params, Tasks: make([]api.Node, len(def.Tasks)),
	}
	for i := range def.Tasks {
		answer.Tasks[i] = api.Node{ID: def.Tasks[i].ID, Type: def.Tasks[i].Type(), DependsOn: def.Tasks[i].DependsOn}
	}
	return answer, nil
}

func (s *Server) deleteWorkflow(c *call, _ none) (none, error) {
	return s.command(c, state.Command{Apply: &state.Apply{Delete: []string{c.PathValue("name")}}})
}

func (s *Server) pause(c *call, _ none) (none, error) {
	return s.command(c, state.Command{Pause: &state.Pause{Workflow: c.PathValue("name"), Paused: true}})
}

func (s *Server) resume(c *call, req api.ResumeRequest) (none, error) {
	return s.command(c, state.Command{Pause: &state.Pause{Workflow: c.PathValue("name"), Reset: req.Reset}})
}

// coming is the next fire time of one workflow.
type coming struct {
	at time.Time
	of *timetable
}

func (c coming) compare(other coming) int {
	return cmp.Or(c.at.Compare(other.at), cmp.Compare(c.of.def.Name, other.of.def.Name))
}

func (s *Server) upcoming(c *call, _ none) ([]api.Upcoming, error) {
	count, err := c.number("count")
	if err == nil {
		count, err = pageSize(count, 5)
	}
	if err != nil {
		return nil, err
	}
	line, err := s.firstFires(c, c.URL.Query().Get("workflow"), c.URL.Query().Get("from"))
	slices.SortFunc(line, coming.compare)
	list := []api.Upcoming{}
	for len(list) < count && len(line) > 0 {
		next := line[0]
		line, list = line[1:], append(list, api.Upcoming{Workflow: next.of.def.Name, At: next.at})
		if next.at = next.of.fireAfter(next.at); !next.at.IsZero() {
			place, _ := slices.BinarySearchFunc(line, next, coming.compare)
			line = slices.Insert(line, place, next)
		}
	}
	return list, err
}

// firstFires returns the first fire time of one workflow, or with no name of
// each that is not paused.
func (s *Server) firstFires(c *call, name, from string) (line []coming, failure error) {
	var names []string
	if name == "" {
		names, failure = s.workflowNames()
		names = c.visible(names)
	} else if failure = c.resolve(&name); failure == nil {
		names = []string{name}
		_, failure = s.timetable(name)
	}
	err := s.visit(names, func(v *view, w *state.Workflow) {
		if failure != nil || w.Deleted || w.Paused && name == "" {
			return
		}
		next := coming{of: v.timetable(w.Name)}
		if from == "" {
			next.at = v.nextFire(w, next.of)
		} else if next.at, failure = next.of.parse("--from", from, schedule.ParseTime); failure == nil {
			next.at = next.of.fireAfter(next.at)
		}
		if !next.at.IsZero() {
			line = append(line, next)
		}
	})
	return line, cmp.Or(failure, err)
}
