package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
	"example.com/sched/test/harness"
)

// graph applies a workflow of tasks with one command, and writes its Makefile.
func graph(a *harness.Agent, tasks int, command string, needs func(task int) []int) {
	var workflow, makefile, all strings.Builder
	workflow.WriteString("tasks:\n")
	for i := range tasks {
		var before []string
		for _, n := range needs(i) {
			before = append(before, fmt.Sprint("t", n))
		}
		fmt.Fprintf(&workflow, "  - {id: t%d, depends_on: [%s], command: %q}\n", i, strings.Join(before, ","), command)
		fmt.Fprintf(&makefile, "t%d: %s\n\t@%s\n", i, strings.Join(before, " "), command)
		fmt.Fprintf(&all, " t%d", i)
	}
	a.Apply("w", workflow.String())
	a.Write("Makefile", fmt.Sprintf(".PHONY:%s\nall:%[1]s\n%s", &all, &makefile))
}

// behind has each task need so many before it.
func behind(count int) func(int) []int {
	return func(task int) (needs []int) {
		for n := max(0, task-count); n < task; n++ {
			needs = append(needs, n)
		}
		return needs
	}
}

func triggered(a *harness.Agent) measure {
	return timed(func() { a.Sched("trigger", "w", "--wait") })
}

func gnuMake(b *testing.B, a *harness.Agent, jobs string) rival {
	return rival{"make", timed(func() { harness.Must(b, exec.Command("make", "-C", a.Work, jobs)) })}
}

func BenchmarkChainOf100(b *testing.B) {
	const command = "date >> stamps"
	on(b, func(b *testing.B, s setup) {
		a := s.start(b)
		graph(a, 100, command, behind(1))
		rivals := withDkron(b, s, func(d *dkron) measure {
			d.define("t0", "@manually", "", command)
			for i := 1; i < 100; i++ {
				d.define(fmt.Sprint("t", i), "", fmt.Sprint("t", i-1), command)
			}
			runs := 0
			return timed(func() { runs++; d.run("t0", "t99", runs) })
		}, gnuMake(b, a, "-j1"))
		compare(b, "ms", triggered(a), withDagu(b, s, everyRound, func(d *dagu) measure {
			d.define("w", "", 100, command)
			return d.started("w")
		}, rivals...)...)
	}, one, three, slowOne, slowThree)
}

func BenchmarkThousandTasksEightAtATime(b *testing.B) {
	on(b, func(b *testing.B, s setup) {
		a := s.start(b, "--slots", "8")
		graph(a, 1000, "true", behind(0))
		compare(b, "ms", triggered(a), withDagu(b, s, 1, func(d *dagu) measure {
			d.define("w", "type: graph\nmax_active_steps: 8", 1000, "true")
			return d.started("w")
		}, gnuMake(b, a, "-j8"))...)
	}, one, slowOne)
}

func BenchmarkThousandRunsFromEightClients(b *testing.B) {
	const each = 125
	on(b, func(b *testing.B, s setup) {
		a := s.start(b)
		a.Apply("w", "overlap: allow\ncommand: 'true'")
		oneRun := func(int) {
			acted, err := a.Client.Trigger(b.Context(), "w", api.TriggerRequest{})
			var run api.Run
			if err == nil {
				run, err = a.Client.Wait(b.Context(), acted.Run)
			}
			if run.State != dag.Success {
				b.Errorf("run %+v: %v", run, err)
			}
		}
		spawn := func(int) {
			if err := exec.Command("/bin/sh", "-c", "true").Run(); err != nil {
				b.Error(err)
			}
		}
		rivals := withDkron(b, s, func(d *dkron) measure {
			var runs [8]int
			for client := range runs {
				d.define(fmt.Sprint("j", client), "@manually", "", "true")
			}
			return timed(func() {
				eightClients(each, func(client int) {
					runs[client]++
					d.run(fmt.Sprint("j", client), fmt.Sprint("j", client), runs[client])
				})
			})
		}, rival{"bare spawns", timed(func() { eightClients(each, spawn) })})
		compare(b, "ms", timed(func() { eightClients(each, oneRun) }), withDagu(b, s, 1, func(d *dagu) measure {
			for client := range 8 {
				d.define(fmt.Sprint("j", client), "", 1, "true")
			}
			return func() float64 {
				d.serve()
				defer d.stop()
				return timed(func() { eightClients(each, func(client int) { d.run(fmt.Sprint("j", client)) }) })()
			}
		}, rivals...)...)
	}, one, three, slowOne, slowThree)
}

// BenchmarkLargeGraphs compares the cost of a task among 10,000 with that among 1,000.
func BenchmarkLargeGraphs(b *testing.B) {
	for _, shape := range []struct {
		name  string
		needs int
	}{{"wide", 0}, {"deep", 1}, {"dense", 50}} {
		b.Run(shape.name, func(b *testing.B) {
			perTask := func(tasks int) measure {
				a := one.start(b)
				graph(a, tasks, "true", behind(shape.needs))
				return func() float64 { return triggered(a)() / float64(tasks) }
			}
			compare(b, "ms/task", perTask(10_000), rival{"1,000 tasks", perTask(1000)})
		})
	}
}

func BenchmarkPrintingAGigabyte(b *testing.B) {
	const command = "yes 'a line of a chatty task, about as long as those of a real log' | head -c 1000000000"
	a := one.start(b)
	a.Apply("w", "shell: sh\ncommand: "+command)
	compare(b, "ms", triggered(a), rival{"into a file", timed(func() {
		harness.Must(b, exec.Command("sh", "-c", command+` > "$0"`, a.Work+"/plain"))
	})})
}
