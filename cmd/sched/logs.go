package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/sched/agent/api"
)

func (a *app) logsCommand() *cobra.Command {
	p := &logPrinter{app: a}
	var follow bool
	var attempt int
	cmd := &cobra.Command{
		Use:     "logs RUN [TASK]",
		Short:   "Print the output of a run's tasks",
		Example: "  sched logs orders -f         # follow its latest run\n  sched logs orders@12 load --attempt 1 --tail 20",
		Args:    arguments,
	}
	flags := cmd.Flags()
	flags.BoolVarP(&follow, "follow", "f", false, "go on until the task or the run ends")
	flags.Var(number{&attempt, 1}, "attempt", "this attempt instead of the last")
	flags.BoolVarP(&p.timestamps, "timestamps", "t", false, "start each line with its time")
	flags.VarP(number{&p.tail, 0}, "tail", "n", "only the last N lines of each log")
	cmd.RunE = a.remote(func(ctx context.Context, args []string) error {
		if !flags.Changed("tail") {
			p.tail = -1
		}
		run, err := a.runWith(ctx, args[0], optional(args, 1))
		if err != nil {
			return err
		}
		if len(args) > 1 {
			task, err := findTask(run, args[1])
			if err != nil {
				return err
			}
			run.Tasks = []api.Task{*task}
		}
		first := &run.Tasks[0]
		several := len(run.Tasks) > 1 || first.CopyCount > 0 || first.Type == "workflow"
		switch {
		case attempt > 0 && len(run.Tasks) > 1:
			return invalid("--attempt needs a task, as in `sched logs %s %s --attempt %d`", run.ID, first.ID, attempt)
		case attempt > lastAttempt(first).Number && first.CopyCount == 0:
			return fmt.Errorf("%s has no attempt %d; it has had %d", first.ID, attempt, lastAttempt(first).Number)
		case follow && !run.State.Done() && (attempt == 0 || attempt == lastAttempt(first).Number):
			p.prefixed = several
			err = p.followLogs(ctx, run, attempt)
		default:
			p.headed = several
			err = p.printLogs(ctx, run, "", attempt)
		}
		if err == nil && p.incomplete {
			return errShown
		}
		if err == nil && p.last == nil && !a.json {
			a.sayNoOutput(run, follow)
		}
		return err
	})
	return a.withJSON(cmd)
}

func (a *app) sayNoOutput(run api.RunDetail, followed bool) {
	if task := run.Tasks[0]; len(run.Tasks) == 1 && len(task.Attempts)+task.CopyCount == 0 && !followed {
		a.err.say("%s has not run: %s", task.ID, joinClauses(string(task.State), task.Reason))
	} else if a.err.terminal {
		a.err.line("There is no output.")
	}
}

// printLogs prints one attempt of each task, in the order of the file. Attempt
// 0 is the last.
func (p *logPrinter) printLogs(ctx context.Context, run api.RunDetail, prefix string, attempt int) error {
	for task := range everyTask(run.Tasks) {
		at := lastAttempt(task)
		if i := slices.IndexFunc(task.Attempts, func(at api.Attempt) bool { return at.Number == attempt }); i >= 0 {
			at = task.Attempts[i]
		}
		switch {
		case at.Number == 0 || at.Number < attempt:
		case at.Child != "":
			child, err := p.client.Run(ctx, at.Child, 0)
			if err != nil {
				return err
			}
			if err := p.printLogs(ctx, child, prefix+task.ID+"/", 0); err != nil {
				return err
			}
		default:
			if attempt > 0 {
				at.Number = attempt
			}
			if err := p.reader(run.ID, prefix, attemptKey{task.ID, at.Number}).drain(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// followLogs prints the last attempt of each of the run's tasks, and then all
// later ones, unless an attempt is named.
func (p *logPrinter) followLogs(ctx context.Context, run api.RunDetail, attempt int) error {
	t := p.newTracker(run.ID)
	t.printer, t.progress = p, false
	for task := range everyTask(run.Tasks) {
		p.widen(task.ID)
		if n := len(task.Attempts); n > 0 {
			t.skip(task.ID, task.Attempts[:n-1])
		}
	}
	id := run.Tasks[0].ID
	if len(run.Tasks) == 1 {
		t.only = func(task string) bool { return task == id || strings.HasPrefix(task, id+"[") }
	}
	return t.track(ctx, func() bool {
		p.tail = -1 // attempts that start from now on are shown whole
		_, attemptEnded := t.handled[attemptKey{id, attempt}]
		return attemptEnded || t.only != nil && t.states[id].Done()
	})
}
