package cli

import (
	"fmt"
	"strings"
	"testing"

	"example.com/sched/test/harness"
)

func TestAGraphTooLargeToDrawHasOtherFormats(t *testing.T) {
	t.Parallel()
	a := harness.Start(t, "a")
	for name, steps := range map[string]int{"short": 2, "long": 2000} {
		// Each step of a chain also feeds the last task, on a line of its own.
		yaml, all := []string{"defaults: {command: x}\ntasks:\n- {id: t0}"}, []string{"t0"}
		for i := 1; i < steps; i++ {
			yaml, all = append(yaml, fmt.Sprintf("- {id: t%d, depends_on: [t%d]}", i, i-1)), append(all, fmt.Sprint("t", i))
		}
		a.Apply(name, strings.Join(yaml, "\n")+"\n- {id: last, depends_on: ["+strings.Join(all, ", ")+"]}")
	}
	harness.Contains(t, a.Sched("graph", "short"), "t0", "▸ t1", "▸ last")
	harness.Contains(t, a.Sched("graph", "long", "--format", "dot"), "t1999 -> t2000;")
	if got := a.Try("graph", "long"); got.Status != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, "use --format dot") {
		t.Errorf("graph long: status %d, %d bytes, and %q", got.Status, len(got.Stdout), got.Stderr)
	}
}
