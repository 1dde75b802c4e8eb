package tui

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
)

func TestTheTopOfALongListIsShownBeforeTheRestHasCome(t *testing.T) {
	all := make([]api.Workflow, 3*previewRows)
	for i := range all {
		all[i].Name = fmt.Sprintf("seq-%03d", i)
	}
	all[599].Attention = "it is stuck"
	rest := make(chan struct{})
	window := &pane{t: t, width: 80, height: 24}
	a := opened(t, cannedBut(t, "workflows", func(w http.ResponseWriter, r *http.Request) {
		troubled := r.FormValue("attention") == "true"
		rows := slices.DeleteFunc(slices.Clone(all), func(w api.Workflow) bool {
			return w.Name <= r.FormValue("after") || troubled && w.Attention == ""
		})
		if limit, _ := strconv.Atoi(r.FormValue("limit")); limit > 0 {
			rows = rows[:limit]
		} else if !troubled {
			select {
			case <-rest:
			case <-r.Context().Done():
			}
		}
		always(rows)(w, r)
	}), window, Options{})
	shows := func(texts ...string) {
		t.Helper()
		for _, text := range texts {
			if !strings.Contains(window.shown, text) {
				t.Fatalf("%q is not in\n%s", text, window.shown)
			}
		}
	}

	shows("1 to look at", "> ! seq-599", "seq-000", "1/201+")
	typed(t, a, "/ seq-4 enter")
	close(rest)
	await(t, a, func() bool { return !a.catalog.partial })
	shows("seq-400", "/seq-4 1/100 ")
	if a.quit || len(a.catalog.sorted) != len(all) {
		t.Errorf("quit is %t, with %d workflows", a.quit, len(a.catalog.sorted))
	}
}

func TestTheGridReadsOnlyTheCellsThatMayHaveChanged(t *testing.T) {
	var mu sync.Mutex
	var asked []string
	history := cannedHistory(api.HistoryQuery{})
	a := opened(t, cannedBut(t, "history", answer(func(q api.HistoryQuery) (page []api.Entry) {
		mu.Lock()
		defer mu.Unlock()
		for _, e := range history {
			if q.Before > 0 && e.Seq >= q.Before || len(page) == q.Limit {
				continue
			}
			if e.Run = new(*e.Run); q.Grid {
				e.Tasks, asked = slices.Clone(e.Tasks), append(asked, strings.TrimPrefix(e.Run.ID, "orders@"))
			} else {
				e.Tasks = nil
			}
			page = append(page, e)
		}
		return page
	})), &pane{t: t, width: 80, height: 24}, Options{})
	typed(t, a, "enter tab")

	row := []api.Workflow{{Name: "orders"}}
	for _, step := range []struct {
		change func()
		event  api.Event
		reads  string
	}{
		{func() { history[3].Tasks[0].State = dag.Failed }, api.Event{Runs: []string{"orders@9", "other@1"}}, "9"},
		{func() { history[1].Tasks[0].State = dag.Skipped }, api.Event{Runs: []string{"orders@11", "orders@9"}}, "11 10 9"},
		{func() { history = history[:7] }, api.Event{Workflows: row}, ""},
		{func() { history[0].Run.Version, history[0].Tasks[0].ID = 4, "fetch" }, api.Event{Workflows: row}, "12"},
		{func() {
			history = slices.Insert(history, 0, api.Entry{Seq: 13, Run: &api.Run{ID: "orders@13"}, Tasks: history[1].Tasks})
		}, api.Event{Runs: []string{"orders@13"}}, "13"},
		{func() {}, api.Event{Reset: true, Workflows: row}, "13 12 11 10 9 8 7 6"},
	} {
		mu.Lock()
		step.change()
		asked = nil
		mu.Unlock()
		a.Update(func() { a.apply(step.event) })
		await(t, a, func() bool { return settled(a) })

		mu.Lock()
		grid := a.view().(*gridView)
		if got := strings.Join(asked, " "); got != step.reads || len(grid.runs) != len(history) {
			t.Fatalf("after %+v it read %q, not %q, and has %d runs", step.event, got, step.reads, len(grid.runs))
		}
		for i, e := range history {
			for _, task := range e.Tasks {
				if got := grid.runs[len(history)-1-i].tasks[task.ID]; got != task.State || grid.index(task.ID) < 0 {
					t.Errorf("after %+v, %s of %s is %q", step.event, task.ID, e.Run.ID, got)
				}
			}
		}
		mu.Unlock()
	}
}
