package tui_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/sched/agent/api"
	"example.com/sched/test/harness"
)

// size is how much an agent has to show.
type size struct {
	workflows, runsEach int
	// tasks is how many the graph "wide" has, and each of the 60 runs of "grid". So many
	// runs of "line" wait. "dense" has ten times the tasks, and "copies" ten times the copies.
	tasks    int
	logLines int
}

var (
	small = size{workflows: 20, runsEach: 5, tasks: 10, logLines: 1000}
	large = size{workflows: 5000, runsEach: 20, tasks: 1000, logLines: 14_400_000} // 1 GiB
)

// others is how many workflows there are beside those that size counts.
const others = 6

// layers writes tasks that each need some of the layer before their own.
func layers(yaml *strings.Builder, tasks, needs int, body func(task int) string) {
	const layer = 37
	random := rand.New(rand.NewPCG(1, 1))
	fmt.Fprintf(yaml, "tasks:\n- {id: t0, %s}\n", body(0))
	for i := 1; i < tasks; i++ {
		deps := make([]string, needs)
		for n := range deps {
			deps[n] = fmt.Sprint("t", max((i-1)/layer*layer-random.IntN(layer), 0))
		}
		slices.Sort(deps)
		fmt.Fprintf(yaml, "- {id: t%d, depends_on: [%s], %s}\n", i, strings.Join(slices.Compact(deps), ","), body(i))
	}
}

// definitions has most tasks skipped, which saves the time of their processes and
// leaves records of the same kind.
func (s size) definitions() string {
	var yaml strings.Builder
	hour := (time.Now().UTC().Hour() + 12) % 24
	for i := range s.workflows {
		fmt.Fprintf(&yaml, "name: flow-%04d\nschedule: %d %d * * *\ntimezone: UTC\noverlap: allow\nparams: {fail: %t}\n"+
			"if: params.fail == 'true'\ncommand: echo no route to host; exit 1\n---\n", i, i%60, hour, i%200 == 7)
	}
	fmt.Fprintf(&yaml, "name: talker\nmax_log: 2g\ncommand: echo the first line; "+
		"seq -f 'GET /orders/%%08.0f 200 in 12 ms, from the cache of the eastern warehouse' %d; echo the last line\n", s.logLines)
	yaml.WriteString("---\nname: line\noverlap: allow\npool: closed\ncommand: 'true'\n")
	fmt.Fprintf(&yaml, "---\nname: copies\npool: closed\nshards: %d\ncommand: 'true'\n", 10*s.tasks)
	yaml.WriteString("---\nname: wide\n")
	layers(&yaml, s.tasks, 2, func(i int) string { return fmt.Sprintf("command: 'echo task %d; exit %d'", i, i/(s.tasks-1)) })
	skipped := func(int) string { return "if: 'false', command: 'true'" }
	yaml.WriteString("---\nname: grid\noverlap: allow\n")
	layers(&yaml, s.tasks, 2, skipped)
	yaml.WriteString("---\nname: dense\n")
	layers(&yaml, 10*s.tasks, 10, skipped)
	return yaml.String()
}

func (s size) populate(b *testing.B, a *harness.Agent) {
	a.Sched("pool", "set", "closed", "0")
	a.Apply("all", s.definitions())
	var calls errgroup.Group
	calls.SetLimit(16)
	trigger := func(workflow string) {
		calls.Go(func() error {
			_, err := a.Client.Trigger(b.Context(), workflow, api.TriggerRequest{})
			return err
		})
	}
	for i := range s.workflows * s.runsEach {
		trigger(fmt.Sprintf("flow-%04d", i%s.workflows))
	}
	for i := range s.tasks {
		trigger("line")
		calls.Go(func() error { return a.Client.SetState(b.Context(), "grid", fmt.Sprint("key", i), "a value") })
	}
	for range 60 {
		trigger("grid")
	}
	trigger("copies")
	if err := calls.Wait(); err != nil {
		b.Fatal(err)
	}
	a.Sched("trigger", "talker", "--wait")
	a.Try("trigger", "dense", "--wait")
	a.Try("trigger", "wide", "--wait")
}
