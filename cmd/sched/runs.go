package main

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
	"example.com/sched/tui/words"
)

func (a *app) runsCommand() *cobra.Command {
	var state string
	var ticks bool
	limit := 50
	cmd := &cobra.Command{
		Use:     "runs [NAME]",
		Short:   "List runs, and the ticks that did not run, newest first",
		Example: "  sched runs orders\n  sched runs --state failed --limit 5\n  sched runs orders --json --ticks",
		Args:    arguments,
		RunE: a.remote(func(ctx context.Context, args []string) (err error) {
			q := api.HistoryQuery{Workflow: optional(args, 0), Gaps: ticks || !a.json && state == ""}
			if state != "" {
				if q.State, err = oneOf(state, dag.RunStates...); err != nil {
					return invalid("a run has no state %q; %v", state, err)
				}
			}
			rows, err := a.history(ctx, q, limit)
			if err != nil {
				return err
			}
			return printList(a, rows, "There are no such runs.",
				newTable("RUN", "STATE", "SCHEDULED", "STARTED", "TOOK", "CAUSE", "REASON"), a.historyCells)
		}),
	}
	cmd.Flags().StringVar(&state, "state", "", "only runs in this `state`: queued, waiting, running, success, failed, timeout or stopped")
	cmd.Flags().VarP(number{&limit, 0}, "limit", "n", "how many to list; 0 lists all")
	cmd.Flags().BoolVar(&ticks, "ticks", false, "with --json, also list the ticks that did not run")
	return a.withJSON(cmd)
}

// historyRow is written in JSON as the run or the gap itself.
type historyRow api.Entry

func (r historyRow) MarshalJSONTo(out *jsontext.Encoder) error {
	if r.Run != nil {
		return json.MarshalEncode(out, r.Run)
	}
	return json.MarshalEncode(out, r.Gap)
}

func (a *app) history(ctx context.Context, q api.HistoryQuery, limit int) ([]historyRow, error) {
	var rows []historyRow
	for limit == 0 || len(rows) < limit {
		if q.Limit = api.MaxPage; limit > 0 {
			q.Limit = min(q.Limit, limit-len(rows))
		}
		page, err := a.client.History(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			rows, q.Before = append(rows, historyRow(entry)), entry.Seq
		}
		if len(page) < q.Limit {
			break
		}
	}
	return rows, nil
}

func (a *app) historyCells(row historyRow) []cell {
	if r := row.Run; r != nil {
		return []cell{plain(r.ID), a.out.state(r.State), plain(a.out.instant(r.ScheduledFor)), plain(a.out.when(r.StartedAt)),
			plain(took(r.StartedAt, r.FinishedAt)), plain(r.Cause), plain(r.Reason)}
	}
	gap := row.Gap
	state, reason := cell{"skipped", dim}, gap.Reason
	if gap.Kind == "missed" || gap.Kind == "unknown" {
		state = cell{gap.Kind, yellow}
	}
	if a.out.terminal {
		state.text = words.Glyph(dag.Skipped) + " " + state.text
	}
	if gap.Count > 1 {
		reason = fmt.Sprintf("%s up to %s: %s", words.Count(gap.Count, "tick"), a.out.instant(gap.To), reason)
	}
	return []cell{{gap.Workflow, dim}, state, {a.out.instant(gap.From), dim}, {}, {}, {gap.Kind, dim}, {reason, dim}}
}
