package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
	"example.com/sched/tui/words"
)

func (a *app) showCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "show RUN [TASK]",
		Short:   "Show a run and its tasks, or a task and its attempts",
		Example: "  sched show orders            # its latest run\n  sched show orders@12 load",
		Args:    arguments,
		RunE: a.remote(func(ctx context.Context, args []string) error {
			run, err := a.runWith(ctx, args[0], optional(args, 1))
			if err != nil {
				return err
			}
			run.Tasks = orEmpty(run.Tasks)
			for t := range everyTask(run.Tasks) {
				// A script that knows only tasks and attempts must see what the copies did.
				for i := 0; a.json && i < len(t.Copies); i++ {
					t.Attempts = append(t.Attempts, t.Copies[i].Attempts...)
				}
				t.Attempts = orEmpty(t.Attempts)
			}
			switch {
			case len(args) > 1:
				return a.showTask(run, args[1], all)
			case a.json:
				return printJSON(a.out, run)
			}
			a.showRun(run, all)
			printFailures(a.out, run)
			a.printRepair(ctx, a.out, run.Run)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "list every copy of a task that has many")
	return a.withJSON(cmd)
}

// runWith returns a run that has at least the task named, if there is such a
// one. Otherwise it has them all, to suggest from.
func (a *app) runWith(ctx context.Context, id, task string) (api.RunDetail, error) {
	if task != "" {
		if run, err := a.client.RunWith(ctx, id, task); !hasCode(err, api.NotFound) {
			return run, err
		}
	}
	return a.client.Run(ctx, id, 0)
}

// everyTask yields each task, and after it its copies.
func everyTask(tasks []api.Task) iter.Seq[*api.Task] {
	return func(yield func(*api.Task) bool) {
		for i := range tasks {
			if !yield(&tasks[i]) {
				return
			}
			for j := range tasks[i].Copies {
				if !yield(&tasks[i].Copies[j]) {
					return
				}
			}
		}
	}
}

func findTask(run api.RunDetail, id string) (*api.Task, error) {
	var known []string
	for t := range everyTask(run.Tasks) {
		if t.ID == id {
			return t, nil
		}
		known = append(known, t.ID)
	}
	return nil, fmt.Errorf("%s has no task %q; %s", run.ID, id, suggest(id, known))
}

func lastAttempt(t *api.Task) api.Attempt {
	if len(t.Attempts) == 0 {
		return api.Attempt{}
	}
	return t.Attempts[len(t.Attempts)-1]
}

func (a *app) heading(name string, state dag.State) {
	c := a.out.state(state)
	a.out.line(a.out.paint(bold, words.Clean(name)) + "  " + a.out.paint(c.colour, c.text))
}

func (a *app) showRun(run api.RunDetail, all bool) {
	a.heading(run.ID, run.State)
	a.out.field("reason", run.Reason)
	a.out.field("scheduled", fmt.Sprintf("%s (ds %s)", a.out.instant(run.ScheduledFor), run.DS))
	a.out.field("cause", strings.TrimSpace(run.Cause+" "+run.Origin))
	a.out.field("started", a.out.when(run.StartedAt))
	a.out.field("took", took(run.StartedAt, run.FinishedAt))
	a.out.field("version", strconv.Itoa(run.Version))
	a.out.field("params", joinPairs(run.Params))
	a.out.line("")
	a.printTasks(run.Tasks, all)
}

func (a *app) printTasks(tasks []api.Task, all bool) {
	const listed = 10
	t := newTable("TASK", "STATE", "TRIES", "AGENT", "STARTED", "TOOK", "NOTE")
	for _, task := range tasks {
		t.add(a.taskRow(&task)...)
		copies := task.Copies
		if !all && len(copies) > listed {
			copies = slices.DeleteFunc(slices.Clone(copies), func(c api.Task) bool { return !c.State.Bad() && c.State != dag.Running })
			slices.SortStableFunc(copies, func(x, y api.Task) int { return cmp.Compare(words.Tone(x.State), words.Tone(y.State)) })
			copies = copies[:min(len(copies), listed)]
		}
		for _, c := range copies {
			t.add(a.taskRow(&c)...)
		}
	}
	t.print(a.out)
}

func (a *app) taskRow(t *api.Task) []cell {
	last := lastAttempt(t)
	var tries, allowed, retry string
	if last.Number > 0 {
		tries = strconv.Itoa(last.Number)
	}
	if t.AllowFailure && t.State.Bad() {
		allowed = "failure allowed"
	}
	if t.State == dag.Retrying && t.RetryAt != nil {
		retry = "next try " + a.out.when(t.RetryAt)
	}
	note := joinClauses(t.Item, countStates(t.Copies), last.Child, cmp.Or(t.Reason, last.Reason), allowed, retry, last.Note)
	return []cell{plain(t.ID), a.out.state(t.State), plain(tries), plain(last.Agent), plain(a.out.when(last.StartedAt)),
		plain(took(last.StartedAt, last.FinishedAt)), plain(note)}
}

func joinClauses(clauses ...string) string {
	return strings.Join(slices.DeleteFunc(clauses, func(s string) bool { return s == "" }), "; ")
}

// countStates is like "98 success, 2 failed".
func countStates(tasks []api.Task) string {
	var order []dag.State
	counts := map[dag.State]int{}
	for _, t := range tasks {
		if counts[t.State]++; counts[t.State] == 1 {
			order = append(order, t.State)
		}
	}
	parts := make([]string, len(order))
	for i, state := range order {
		parts[i] = fmt.Sprintf("%d %s", counts[state], state)
	}
	return strings.Join(parts, ", ")
}

func (a *app) showTask(run api.RunDetail, id string, all bool) error {
	task, err := findTask(run, id)
	if err != nil {
		return err
	}
	if a.json {
		return printJSON(a.out, task)
	}
	a.heading(run.ID+" "+task.ID, task.State)
	a.out.field("reason", task.Reason)
	a.out.field("type", task.Type)
	a.out.field("item", task.Item)
	a.out.field("depends on", some(task.DependsOn, 20))
	for _, output := range task.Outputs {
		a.out.field("output", output.Name+"="+cells.Truncate(output.Value, 200, "…"))
	}
	if len(task.Copies) > 0 {
		a.out.line("")
		a.printTasks([]api.Task{*task}, all)
	}
	if len(task.Attempts) == 0 {
		return nil
	}
	t := newTable("ATTEMPT", "STATE", "EXIT", "AGENT", "STARTED", "TOOK", "NOTE")
	for _, at := range task.Attempts {
		var exit string
		if at.ExitCode != nil {
			exit = strconv.Itoa(*at.ExitCode)
		}
		t.add(plain(strconv.Itoa(at.Number)), a.out.state(at.State), plain(exit), plain(at.Agent), plain(a.out.when(at.StartedAt)),
			plain(took(at.StartedAt, at.FinishedAt)), plain(joinClauses(at.Child, at.Reason, at.Note)))
	}
	a.out.line("")
	t.print(a.out)
	return nil
}

// printFailures names the tasks that made a run fail, with the end of their output.
func printFailures(w *stream, run api.RunDetail) {
	const shown, excerptLines = 3, 12
	var failed []*api.Task
	allowed := false
	for t := range everyTask(run.Tasks) {
		if !isCopy(t.ID) {
			allowed = t.AllowFailure
		}
		if t.State.Bad() && t.State != dag.UpstreamFailed && !allowed && len(t.Copies) == 0 {
			failed = append(failed, t)
		}
	}
	for _, t := range failed[:min(len(failed), shown)] {
		last := lastAttempt(t)
		w.linef("\n%s %s", w.paint(red, words.Clean(t.ID)+" "+string(t.State)+":"), words.Clean(cmp.Or(t.Reason, last.Reason)))
		lines := slices.Collect(strings.Lines(last.Excerpt))
		w.indented(w.paint(dim, "  | "), strings.Join(lines[max(0, len(lines)-excerptLines):], ""))
	}
	if len(failed) > shown {
		w.linef("\n%s failed too.", words.Count(len(failed)-shown, "other task"))
	}
}

func isCopy(id string) bool { return strings.HasSuffix(id, "]") }

// printRepair adds the command that would help a run along, if the agent knows one.
func (a *app) printRepair(ctx context.Context, w *stream, run api.Run) {
	if run.State == dag.Success {
		return
	}
	if why, err := a.client.Why(ctx, api.WhyQuery{Subject: run.ID}); err == nil && why.Repair != "" {
		w.line("")
		w.repair(why.Repair)
	}
}

func (w *stream) repair(command string) { w.line("To repair: " + w.paint(bold, words.Clean(command))) }
