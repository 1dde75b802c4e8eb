package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"example.com/sched/agent/api"
)

func (a *app) listCommand() *cobra.Command {
	var q api.WorkflowQuery
	cmd := a.withJSON(&cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the workflows",
		Example: "  sched list\n  sched list --json\n  sched list --limit 50 --after orders",
		Args:    arguments,
		RunE: a.remote(func(ctx context.Context, _ []string) error {
			q.Brief = !a.json
			workflows, err := a.client.SomeWorkflows(ctx, q)
			if err != nil {
				return err
			}
			none := "There are no workflows yet; add one with `sched apply FILE`."
			if q.After != "" {
				none = "There are no more workflows."
			}
			return printList(a, workflows, none,
				newTable("NAME", "SCHEDULE", "NEXT", "LATEST", "STARTED", "ATTENTION"), a.workflowRow)
		}),
	})
	cmd.Flags().Var(number{&q.Limit, 1}, "limit", "at most this many workflows")
	cmd.Flags().StringVar(&q.After, "after", "", "start after this `name`, the last of the page before")
	return cmd
}

func (a *app) workflowRow(w api.Workflow) []cell {
	next := plain(a.out.when(w.Next))
	if w.Paused {
		next = cell{"paused", yellow}
	}
	var latest, started cell
	if w.Latest != nil {
		latest, started = a.out.state(w.Latest.State), plain(a.out.when(w.Latest.StartedAt))
	}
	return []cell{plain(w.Name), plain(cells.Truncate(cmp.Or(w.Schedule, w.Words), 60, "…")), next, latest, started, {w.Attention, yellow}}
}
