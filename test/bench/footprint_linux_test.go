package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/sched/test/harness"
)

// procFields splits the files that match a pattern below a process's folder.
func procFields(pid int, pattern string) (files [][]string) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/%s", pid, pattern))
	for _, path := range paths {
		data, _ := os.ReadFile(path) // a thread may have ended
		files = append(files, strings.Fields(string(data)))
	}
	return files
}

// sum adds up, over processes, the number after a label, or with none the first.
func sum(pids []int, pattern, label string) (total float64) {
	for _, pid := range pids {
		for _, fields := range procFields(pid, pattern) {
			for i := range fields {
				if i == 0 && label == "" || i > 0 && fields[i-1] == label {
					n, _ := strconv.ParseFloat(fields[i], 64)
					total += n
				}
			}
		}
	}
	return total
}

// withChildren is a scheduler and its own helpers, but not their tasks.
func withChildren(pid int) []int {
	pids := []int{pid}
	for _, fields := range procFields(pid, "task/*/children") {
		for _, field := range fields {
			child, _ := strconv.Atoi(field)
			pids = append(pids, child)
		}
	}
	return pids
}

func pssMiB(pid int) float64 { return sum(withChildren(pid), "smaps_rollup", "Pss:") / 1024 }

const yearly = "0 0 0 1 1 *"

func BenchmarkIdleMemoryWithThousandWorkflows(b *testing.B) {
	a := one.start(b)
	a.Apply("all", workflows(1000, yearly, "'true'"))
	rivals := withDkron(b, one, func(d *dkron) measure {
		d.defineMany(1000, yearly, "true")
		return func() float64 { return pssMiB(d.pid) }
	})
	rivals = withDagu(b, one, everyRound, func(d *dagu) measure {
		d.defineMany(1000, time.Time{}, "true")
		d.serve()
		return func() float64 { return pssMiB(d.server.Process.Pid) }
	}, rivals...)
	time.Sleep(5 * time.Second)
	compare(b, "MiB", func() float64 { return pssMiB(a.Pid()) }, rivals...)
}

func BenchmarkIdleAgent(b *testing.B) {
	const span = 3 * time.Second
	a := one.start(b)
	a.Apply("all", workflows(1000, yearly, "'true'"))
	time.Sleep(span)
	pids := withChildren(a.Pid())
	written := sum(pids, "io", "write_bytes:")
	compare(b, "%core", func() float64 {
		before := sum(pids, "task/*/schedstat", "")
		time.Sleep(span)
		return 100 * (sum(pids, "task/*/schedstat", "") - before) / float64(span)
	})
	b.ReportMetric(sum(pids, "io", "write_bytes:")-written, "B-written")
}

func BenchmarkMemoryOfThousandRunningTasks(b *testing.B) {
	compare(b, "KiB/task", func() float64 {
		a := one.start(b, "--slots", "1000")
		defer a.Crash()
		a.Apply("w", "shards: 1000\ncommand: echo >> started; exec sleep 120")
		before := pssMiB(a.Pid())
		a.Sched("trigger", "w")
		harness.Eventually(b, func() error {
			if started := len(a.Read("started")); started < 1000 {
				return fmt.Errorf("%d tasks have started", started)
			}
			return nil
		})
		return (pssMiB(a.Pid()) - before) * 1024 / 1000
	})
}

func BenchmarkStartToFirstCommand(b *testing.B) {
	var rivals []rival
	if dkronBinary != "" {
		rivals = append(rivals, rival{"Dkron", timed(func() { startDkron(b, one).stop() })})
	}
	if daguBinary != "" {
		rivals = append(rivals, rival{"Dagu", func() float64 {
			d := newDagu(b)
			defer d.stop()
			return timed(d.serve)()
		}})
	}
	compare(b, "ms", func() float64 {
		a := harness.New(b, "a")
		defer a.Crash()
		file := a.Write("w.yaml", "command: 'true'")
		return timed(func() {
			for a.Launch(); a.Try("apply", file).Status != 0 && a.Running(); {
			}
		})()
	}, rivals...)
}

func BenchmarkBinarySize(b *testing.B) {
	size := func(path string) measure {
		info, err := os.Stat(path)
		if err != nil {
			b.Fatal(err)
		}
		return func() float64 { return float64(info.Size()) / (1 << 20) }
	}
	var rivals []rival
	if dkronBinary != "" {
		rivals = append(rivals, rival{"Dkron", size(dkronBinary)})
	}
	if daguBinary != "" {
		rivals = append(rivals, rival{"Dagu", size(daguBinary)})
	}
	compare(b, "MiB", size(harness.Binary(b)), rivals...)
}

func BenchmarkVersion(b *testing.B) {
	compare(b, "ms", timed(func() { harness.Must(b, exec.Command(harness.Binary(b), "version")) }))
}

func BenchmarkApplyOfTenThousand(b *testing.B) {
	compare(b, "ms", func() float64 {
		a := one.start(b)
		defer a.Crash()
		file := a.Write("all.yaml", workflows(10_000, yearly, "./job.sh {{ ds }}"))
		return timed(func() { a.Sched("apply", file) })()
	})
}
