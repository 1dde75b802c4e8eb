package tui

import (
	"context"
	"slices"
	"strings"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
	"example.com/sched/tui/words"
)

// gridView shows tasks against recent runs, the newest on the right.
type gridView struct {
	loader
	table[string] // of task ids
	a             *app
	workflow      string
	runs          []gridRun // oldest first
	run           string    // the selected one
	first, shown  int       // the runs in sight
	names         int       // the width of the task ids
	news          api.Event // what has changed since the last request
}

type gridRun struct {
	*api.Run
	order []string
	tasks map[string]dag.State
}

func newGridRun(e api.Entry) gridRun {
	r := gridRun{e.Run, make([]string, len(e.Tasks)), make(map[string]dag.State, len(e.Tasks))}
	for i, t := range e.Tasks {
		r.order[i], r.tasks[t.ID] = t.ID, t.State
	}
	return r
}

const gridRuns = 60

func newGrid(a *app, workflow string) *gridView {
	v := &gridView{a: a, workflow: workflow}
	id := func(task string) string { return task }
	v.table = table[string]{key: id, text: id, empty: "No runs yet." + when(!a.ReadOnly, " Press t to start one now."),
		columns: []column[string]{{cell: func(task string) string {
			return v.row(clean(task), task == v.task(), func(r gridRun) dag.State { return r.tasks[task] })
		}}}}
	return v
}

func (v *gridView) task() string {
	task, _ := v.current()
	return task
}

func (v *gridView) column() int {
	return slices.IndexFunc(v.runs, func(r gridRun) bool { return r.ID == v.run })
}

func (v *gridView) row(name string, selected bool, state func(gridRun) dag.State) string {
	var line strings.Builder
	line.WriteString(fit(name, v.names))
	for _, r := range v.runs[v.first:min(v.first+v.shown, len(v.runs))] {
		if selected && r.ID == v.run {
			line.WriteString("[" + glyph(state(r)) + "]")
		} else {
			line.WriteString(" " + glyph(state(r)) + " ")
		}
	}
	return line.String()
}

func (v *gridView) refresh(e api.Event) {
	if touches(e, v.workflow) {
		v.news.Reset, v.news.Runs = v.news.Reset || e.Reset, append(v.news.Runs, e.Runs...)
		v.reload()
	}
}

// unchanged returns the runs whose cells need not be read again, and forgets the news.
func (v *gridView) unchanged() map[string]gridRun {
	runs := map[string]gridRun{}
	for _, r := range v.runs {
		if !v.news.Reset && v.err == nil && !slices.Contains(v.news.Runs, r.ID) {
			runs[r.ID] = r
		}
	}
	v.news = api.Event{}
	return runs
}

// readGrid returns the newest runs. It asks for the cells of those that are not known.
func readGrid(ctx context.Context, client *api.Client, workflow string, known map[string]gridRun) ([]gridRun, error) {
	query := api.HistoryQuery{Workflow: workflow, Limit: gridRuns}
	entries, err := client.History(ctx, query)
	if err != nil {
		return nil, err
	}
	// A run that has not begun may take another version, with other tasks.
	missing := func(e api.Entry) bool { return known[e.Run.ID].Run == nil || known[e.Run.ID].Version != e.Run.Version }
	var read []api.Entry
	if first, last := slices.IndexFunc(entries, missing), len(entries)-1; first >= 0 {
		for !missing(entries[last]) {
			last--
		}
		query.Grid, query.Before, query.Limit = true, entries[first].Seq+1, last-first+1
		if read, err = client.History(ctx, query); err != nil {
			return nil, err
		}
	}
	var runs []gridRun
	for _, e := range entries {
		if at := slices.IndexFunc(read, func(other api.Entry) bool { return other.Run.ID == e.Run.ID }); at >= 0 {
			runs = append(runs, newGridRun(read[at]))
		} else if r := known[e.Run.ID]; !missing(e) {
			runs = append(runs, gridRun{e.Run, r.order, r.tasks})
		}
	}
	return runs, nil
}

// taskIDs returns the tasks of all runs, each once.
func taskIDs(runs []gridRun) (tasks []string) {
	seen := map[string]bool{}
	for i, r := range runs {
		if i > 0 && slices.Equal(r.order, runs[i-1].order) {
			continue
		}
		for _, task := range r.order {
			if !seen[task] {
				seen[task], tasks = true, append(tasks, task)
			}
		}
	}
	return tasks
}

func (v *gridView) reload() {
	var known map[string]gridRun
	if !v.busy {
		known = v.unchanged()
	}
	load(v.a, &v.loader, v.reload, func(ctx context.Context) ([]gridRun, error) {
		return readGrid(ctx, v.a.client, v.workflow, known)
	}, func(runs []gridRun) {
		tasks := taskIDs(runs)
		for _, task := range tasks {
			v.names = max(v.names, min(widthOf(clean(task)), 28)+1, 4)
		}
		if at := v.column(); at >= 0 && !slices.ContainsFunc(runs, func(r gridRun) bool { return r.ID == v.run }) {
			runs = append(runs, v.runs[at])
		} else if at < 0 && len(runs) > 0 {
			v.run = runs[0].ID
		}
		slices.Reverse(runs)
		v.runs = runs
		v.set(tasks)
		if at := v.column(); !v.loaded && at >= 0 {
			if i := slices.IndexFunc(tasks, func(task string) bool { return words.Tone(runs[at].tasks[task]) == words.Bad }); i >= 0 {
				v.point(tasks[i])
			}
		}
	})
}

func (v *gridView) draw(width, height int) []string {
	at := v.column()
	if at < 0 {
		return v.table.draw(width, height)
	}
	v.shown = max((width-v.names-3)/3, 1)
	v.first = max(min(len(v.runs)-v.shown, at), 0)
	v.columns[0].title, v.columns[0].widest = "", 0
	lines := v.drawOver(width, height, 3, func(task string) (string, []string) {
		r := v.runs[at]
		return bold.on(clean(r.ID)) + " " + clean(task) + " " + badge(r.tasks[task]),
			append([]string{dotted(v.a.summary(r.Run), "for "+v.a.stamp(r.ScheduledFor))}, paragraph(tone(r.State), r.Reason, width-2, 2)...)
	})
	lines[0] = "  " + v.row(grey.on("RUN"), true, func(r gridRun) dag.State { return r.State })
	return lines
}

func (v *gridView) click(x, y int) bool {
	same, before := v.table.click(x, y), v.run
	if at := v.first + (x-2-v.names)/3; x >= 2+v.names && at < len(v.runs) {
		v.run = v.runs[at].ID
	}
	return same && v.run == before
}

func (v *gridView) bindings() []binding {
	shift := func(by int) func(string) {
		return func(string) { v.run = v.runs[max(min(v.column()+by, len(v.runs)-1), 0)].ID }
	}
	return []binding{
		v.onRow(binding{keys: keys("enter"), hint: "open", help: "open the run at the task"}, func(task string) { v.a.openRun(v.run, task) }),
		v.onRow(binding{keys: keys("left"), help: "an older run"}, shift(-1)),
		v.onRow(binding{keys: keys("right"), help: "a newer run"}, shift(1)),
	}
}

func (v *gridView) subjects() []subject {
	at := v.column()
	if at < 0 {
		return []subject{{workflow: v.workflow}}
	}
	s := runSubject(v.runs[at].Run)
	if state, ok := v.runs[at].tasks[v.task()]; ok {
		s.task, s.taskState = v.task(), state
	}
	return []subject{s}
}
