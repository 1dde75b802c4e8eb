package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
	"example.com/sched/tui/words"
)

// workflowsView is the first screen.
type workflowsView struct {
	loader
	table[*api.Workflow]
	a      *app
	cause  cause
	recent int // runs in the strip and the trend
}

func newWorkflows(a *app) *workflowsView {
	v := &workflowsView{a: a}
	v.table = table[*api.Workflow]{
		key: func(w *api.Workflow) string { return w.Name },
		text: func(w *api.Workflow) string {
			return w.Name + " " + string(latestState(w)) + when(w.Paused, " paused")
		},
		empty: "No workflows yet. Write one, such as\n\n    schedule: \"*/5 * * * *\"\n    command: echo hello\n\nin hello.yaml, and run `sched apply hello.yaml`. It will appear here at once.",
		columns: []column[*api.Workflow]{
			{title: "  WORKFLOW", most: 48, cell: func(w *api.Workflow) string {
				name := clean(w.Name)
				if w.Attention != "" {
					name = bold.on(name)
				}
				return workflowGlyph(w) + " " + name
			}},
			{title: "SCHEDULE", most: 40, cell: scheduleOf},
			{title: "NEXT", cell: v.next},
			{title: "RECENT", cell: func(w *api.Workflow) string { return strip(w.Recent, v.recent) }},
			{title: "TREND", from: 70, cell: func(w *api.Workflow) string { return blue.on(trend(w.Recent, v.recent*3/4)) }},
			{title: "TOOK", from: 80, right: true, cell: func(w *api.Workflow) string {
				if len(w.Recent) == 0 {
					return ""
				}
				return words.Took(w.Recent[0].Took)
			}},
			{title: "NOW", from: 120, most: 200, cell: func(w *api.Workflow) string {
				if w.Attention != "" {
					return red.on(clean(w.Attention))
				}
				return activity(w)
			}},
		},
	}
	return v
}

func latestState(w *api.Workflow) dag.State {
	if w.Latest == nil {
		return dag.Pending
	}
	return w.Latest.State
}

func workflowGlyph(w *api.Workflow) string {
	state := latestState(w)
	switch {
	case w.Attention != "" && !state.Bad():
		return red.on("!")
	case w.Running > 0 && !state.Bad():
		return glyph(dag.Running)
	}
	return glyph(state)
}

func scheduleOf(w *api.Workflow) string {
	if w.Schedule == "" {
		return grey.on(clean(w.Words))
	}
	return clean(w.Words)
}

func (v *workflowsView) next(w *api.Workflow) string {
	switch {
	case w.Paused:
		return amber.on("paused")
	case w.Next == nil:
		return ""
	}
	return v.a.ago(*w.Next)
}

func activity(w *api.Workflow) string {
	return dotted(when(w.Running > 0, blue.on(fmt.Sprint(w.Running, " running"))), when(w.Queued > 0, fmt.Sprint(w.Queued, " waiting")))
}

// strip shows how the last runs ended, the newest on the right.
func strip(recent []api.Outcome, count int) string {
	var s strings.Builder
	s.WriteString(spaces(count - len(recent)))
	for _, o := range slices.Backward(recent[:min(count, len(recent))]) {
		s.WriteString(glyph(o.State))
	}
	return s.String()
}

// trend shows how long the last runs took, as parts of the longest.
func trend(recent []api.Outcome, count int) string {
	recent = recent[:min(count, len(recent))]
	longest, bars := time.Millisecond, []rune("▁▂▃▄▅▆▇")
	for _, o := range recent {
		longest = max(longest, o.Took)
	}
	s := []rune(spaces(count - len(recent)))
	for _, o := range slices.Backward(recent) {
		s = append(s, bars[max(o.Took, 0)*time.Duration(len(bars)-1)/longest])
	}
	return string(s)
}

func (v *workflowsView) refresh(e api.Event) {
	v.loaded = true
	if !e.Reset && len(e.Workflows)+len(e.Deleted) == 0 {
		return
	}
	var failed, troubled, rest []*api.Workflow
	for _, w := range v.a.catalog.sorted {
		switch {
		case w.Attention == "":
			rest = append(rest, w)
		case latestState(w).Bad():
			failed = append(failed, w)
		default:
			troubled = append(troubled, w)
		}
	}
	v.set(slices.Concat(failed, troubled, rest))
}

func (v *workflowsView) position() string {
	return v.table.position() + when(v.a.catalog.partial, "+")
}

func (v *workflowsView) draw(width, height int) []string {
	if recent := 8 + 8*min(width/140, 1); recent != v.recent {
		v.recent = recent
		for i := range v.columns {
			v.columns[i].widest = 0
		}
	}
	// The pane takes what a short list leaves.
	pane := max(min(height-len(v.all)-3, height/2-1), 6, height/4)
	return v.drawOver(width, height, pane, func(w *api.Workflow) (string, []string) {
		lines := paragraph(red, w.Attention, width-2, 2)
		if r := w.Latest; r != nil {
			lines = append(lines, dotted(when(!strings.HasPrefix(w.Attention, r.ID+" "), clean(r.ID)+" ")+v.a.summary(r), when(w.Running+w.Queued > 1, activity(w))))
			if !strings.Contains(w.Attention, r.Reason) {
				lines = append(lines, paragraph(tone(r.State), r.Reason, width-2, 1)...)
			}
		} else {
			lines = append(lines, "It has not run yet."+when(!v.a.ReadOnly, " Press t to start it."))
		}
		timing := dotted(scheduleOf(w), when(w.Schedule != "", grey.on(clean(w.Timezone))))
		if w.Next != nil && !w.Paused {
			timing = dotted(timing, "next "+v.a.stamp(*w.Next))
		}
		lines = append(lines, v.cause.lastWords(v.a, w.Latest, pane-len(lines)-1)...)
		return dotted(bold.on(clean(w.Name)), grey.on(clean(w.Description))), append(lines, timing)
	})
}

func (v *workflowsView) bindings() []binding {
	return append(v.markKeys(), v.onRow(binding{keys: keys("enter"), hint: "runs", help: "the workflow's runs"},
		func(w *api.Workflow) { v.a.openWorkflow(w.Name, runsTab) }))
}

func (v *workflowsView) subjects() []subject {
	chosen := v.chosen()
	list := make([]subject, len(chosen))
	for i, w := range chosen {
		list[i] = v.a.latestOf(w.Name)
	}
	return list
}

// The tabs of a workflow's page.
const (
	runsTab = iota
	gridTab
	backfillsTab
	stateTab
	definitionTab
)

func (a *app) openWorkflow(name string, at int) {
	a.open(&page{title: name, at: at, tabs: []tab{
		runsTab: {"Runs", newRuns(a, name)}, gridTab: {"Grid", newGrid(a, name)}, backfillsTab: {"Backfills", newBackfills(a, name)},
		stateTab: {"State", newState(a, name)}, definitionTab: {"Definition", newDefinition(a, name, 0)},
	}})
}
