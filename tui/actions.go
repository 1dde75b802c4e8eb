package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
	"example.com/sched/tui/words"
)

// subject is what a key acts on. It holds ids, never "the latest", so what was
// on the screen when the key was pressed is what the action reaches.
type subject struct {
	workflow string
	// byName says that the user pointed at the workflow and not at its run.
	byName    bool
	run       string // or a backfill
	backfill  bool
	version   int
	state     dag.State
	task      string
	taskState dag.State
	from, to  string // the ticks of a gap
}

func runSubject(r *api.Run) subject {
	return subject{workflow: r.Workflow, run: r.ID, state: r.State, version: r.Version}
}

func (a *app) latestOf(workflow string) subject {
	s := subject{workflow: workflow, byName: true}
	if w := a.catalog.byName[workflow]; w != nil && w.Latest != nil {
		s.run, s.state = w.Latest.ID, w.Latest.State
	}
	return s
}

func (s subject) String() string { return when(s.task != "", s.task+" of ") + s.run }

// wholeRuns returns each run of the subjects once.
func wholeRuns(list []subject) (runs []subject) {
	for _, s := range list {
		if s.task = ""; s.run != "" && (len(runs) == 0 || runs[len(runs)-1].run != s.run) {
			runs = append(runs, s)
		}
	}
	return runs
}

// named names one subject, or counts several.
func named(list []subject) string {
	switch {
	case len(list) == 1:
		return list[0].String()
	case len(list) > 0 && list[0].task != "":
		return words.Count(len(list), "task")
	case len(list) > 0 && list[0].backfill:
		return words.Count(len(list), "backfill")
	}
	return words.Count(len(list), "run")
}

func only(list []subject, keep func(subject) bool) []subject {
	return slices.DeleteFunc(slices.Clone(list), func(s subject) bool { return !keep(s) })
}

// actions are the keys that mean the same in every view.
func (a *app) actions() []binding {
	list := a.view().subjects()
	var first subject
	if len(list) > 0 {
		first = list[0]
	}
	var workflows []string
	var live, ended, runs, paused bool
	seen := make(map[string]bool, len(list))
	for _, s := range list {
		if w := a.catalog.byName[s.workflow]; w != nil && !seen[s.workflow] {
			paused = w.Paused && (paused || len(workflows) == 0)
			seen[s.workflow], workflows = true, append(workflows, s.workflow)
		}
		runs = runs || s.run != "" && !s.backfill
		live = live || s.run != "" && !s.state.Done()
		ended = ended || s.state.Done() || s.taskState.Done()
	}
	one, inRun := len(list) == 1, first.task != ""
	pause := "pause"
	if paused {
		pause = "resume"
	}
	return []binding{
		{keys: keys("l"), hint: "logs", help: "the log of the task, or of the one that failed", off: !one || !runs,
			do: func() { a.openLog(first.run, first.task) }},
		{keys: keys("r"), hint: when(ended, "rerun"), help: "rerun; asks first", acts: true, off: !runs, do: func() { a.rerun(list) }},
		{keys: keys("s"), hint: when(live, "stop"), help: "stop or kill; asks first", acts: true, off: !runs && !live, do: func() { a.stop(list) }},
		{keys: keys("m"), hint: when(first.taskState != dag.Success, "mark"), help: "declare the task a success, or skipped", acts: true, off: !inRun,
			do: func() { a.declare(list) }},
		{keys: keys("t"), hint: when(!inRun, "trigger"), help: "start a run, with params", acts: true, off: workflows == nil,
			do: func() { a.trigger(workflows) }},
		{keys: keys("p"), hint: when(!inRun && (paused || len(a.stack) == 1), pause), help: "pause or resume the workflow", acts: true, off: workflows == nil,
			do: func() { a.pause(workflows, !paused) }},
		{keys: keys("w"), hint: "why", help: "why it ran, did not run or waits", off: !one, do: func() { a.why(first) }},
		{keys: keys("b"), hint: when(first.from != "", "backfill"), help: "backfill a range of ticks", acts: true, off: len(workflows) != 1,
			do: func() { a.backfill(first) }},
		{keys: keys("d"), help: "the workflow's definition", off: !one,
			do: func() { a.push("definition", tab{view: newDefinition(a, first.workflow, first.version)}) }},
	}
}

func (a *app) stop(list []subject) {
	tasks := only(list, func(s subject) bool { return s.task != "" && !s.taskState.Done() })
	runs := only(wholeRuns(list), func(s subject) bool { return !s.state.Done() })
	if len(runs) == 0 {
		a.say("Nothing to stop: " + clean(named(wholeRuns(list))) + " ended already.")
		return
	}
	var choices []choice
	for _, scope := range [][]subject{tasks, runs} {
		for _, kill := range []bool{false, true} {
			if len(scope) == 0 {
				continue
			}
			what := when(len(scope) == 1 && len(tasks) > 0 && scope[0].task == "", "all of ") + named(scope)
			c := choice{label: "Stop " + what + ": SIGTERM, then SIGKILL after the grace", done: "Stopping " + what}
			if kill {
				c = choice{label: "Kill " + what + " at once", done: "Killing " + what}
			}
			for _, s := range scope {
				state := s.state
				if s.task != "" {
					state = s.taskState
				}
				says := fmt.Sprintf("%s %s is %s", words.Glyph(state), s, state)
				c.steps = append(c.steps, step{says, func(ctx context.Context) error {
					_, err := a.client.Stop(ctx, s.run, api.StopRequest{Task: s.task, Kill: kill})
					return err
				}})
			}
			choices = append(choices, c)
		}
	}
	a.confirm("Stop", choices...)
}

// declare is `sched mark`.
func (a *app) declare(tasks []subject) {
	var choices []choice
	for _, state := range []dag.State{dag.Success, dag.Skipped} {
		what := fmt.Sprintf("%s as %s", named(tasks), state)
		c := choice{label: "Mark " + what, done: "Marked " + what}
		for _, s := range tasks {
			c.steps = append(c.steps, step{fmt.Sprintf("%s: %s → %s; later tasks go on from that", s, s.taskState, state), func(ctx context.Context) error {
				_, err := a.client.Mark(ctx, s.run, api.MarkRequest{Task: s.task, State: state})
				return err
			}})
		}
		choices = append(choices, c)
	}
	a.confirm("Mark", choices...)
}

func namedWorkflows(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return words.Count(len(names), "workflow")
}

func (a *app) pause(names []string, pause bool) {
	title, c := "Resume", choice{done: "Resumed " + namedWorkflows(names)}
	if pause {
		title, c.done = "Pause", "Paused "+namedWorkflows(names)+"; p resumes"
	}
	for _, name := range names {
		c.steps = append(c.steps, step{name, func(ctx context.Context) error {
			if pause {
				return a.client.Pause(ctx, name)
			}
			return a.client.Resume(ctx, name, api.ResumeRequest{})
		}})
	}
	if len(names) == 1 {
		a.carryOut(title, c)
		return
	}
	c.label = title + " " + namedWorkflows(names)
	a.confirm(title, c)
}

func (a *app) trigger(names []string) {
	if len(names) > 1 {
		c := choice{label: "Start " + namedWorkflows(names) + " now, with their default params", done: "Started " + namedWorkflows(names)}
		for _, name := range names {
			c.steps = append(c.steps, step{name, func(ctx context.Context) error {
				_, err := a.client.Trigger(ctx, name, api.TriggerRequest{})
				return err
			}})
		}
		a.confirm("Trigger", c)
		return
	}
	name := names[0]
	a.askWithParams("Trigger "+name, "start", name, nil, []field{
		{label: "for the date", help: "the value of ds, as YYYY-MM-DD; empty is today"},
		{label: "start at", help: "a time such as 2027-03-01T09:00, in the workflow's zone; empty is now"},
	}, func(f *form, params []dag.Pair, values []string) {
		send(f, func(ctx context.Context) (api.Acted, error) {
			return a.client.Trigger(ctx, name, api.TriggerRequest{Params: params, DS: values[0], At: values[1]})
		}, func(acted api.Acted) {
			a.openRun(acted.Run, "")
			a.say(clean(strings.Join(append([]string{"Started " + acted.Run}, acted.Notes...), "; ")))
		})
	})
}

// askWithParams opens a form with a workflow's params between other fields. It
// submits the params that were changed, and the values of the other fields.
func (a *app) askWithParams(title, verb, workflow string, before, after []field, submit func(*form, []dag.Pair, []string)) {
	prepare(a, clean(title), true, func(ctx context.Context) (api.Definition, error) {
		return a.client.Definition(ctx, workflow, 0)
	}, func(d api.Definition) {
		fields := slices.Clone(before)
		for _, p := range d.Params {
			fields = append(fields, field{label: p.Name, value: p.Default, help: "a param of the workflow"})
		}
		a.ask(title, verb, append(fields, after...), func(f *form, values []string) {
			var params []dag.Pair
			for i, p := range d.Params {
				if value := values[len(before)+i]; value != p.Default {
					params = append(params, dag.Pair{Name: p.Name, Value: value})
				}
			}
			values = slices.Delete(values, len(before), len(before)+len(d.Params))
			for i := range values {
				values[i] = strings.TrimSpace(values[i])
			}
			submit(f, params, values)
		})
	})
}

func (a *app) why(s subject) {
	q := api.WhyQuery{Subject: s.run, Task: s.task, At: s.from}
	if s.run == "" || s.byName {
		q.Subject = s.workflow
	}
	prepare(a, "Why", true, func(ctx context.Context) (api.Why, error) { return a.client.Why(ctx, q) }, func(why api.Why) {
		n := &notice{a: a, title: "Why: " + clean(when(q.Task != "", q.Task+" of ")+q.Subject), text: func(width int) []string {
			lines := paragraph(bold, why.Answer, width, far)
			for _, detail := range why.Details {
				lines = append(lines, wrap(clean(detail), width)...)
			}
			if why.Repair != "" {
				lines = slices.Concat(lines, []string{"", grey.on("To repair it:")}, paragraph(blue, why.Repair, width, far))
			}
			return lines
		}}
		if why.Run != "" && why.Run != a.page().title {
			n.next, n.enter = "open "+clean(why.Run), func() { a.openRun(why.Run, "") }
		}
		a.dialog = n
	})
}
