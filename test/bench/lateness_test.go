package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/sched/test/harness"
)

// stampCommand needs GNU date.
const stampCommand = "date +%s.%N >> stamps"

func at(due time.Time) string { return "@at " + due.UTC().Format(time.RFC3339) }

// lateness has jobs come due at one whole second or minute, at least lead from now. It
// measures how long after it they wrote their stamps: the 99th percentile, in milliseconds.
func lateness(b *testing.B, dir string, jobs int, lead, whole time.Duration, define func(due time.Time)) measure {
	path := filepath.Join(dir, "stamps")
	return func() float64 {
		due := time.Now().Add(lead + whole).Truncate(whole)
		os.Remove(path)
		if define(due); time.Now().After(due) {
			b.Fatal("defining the jobs took until they were due")
		}
		time.Sleep(time.Until(due.Add(100 * time.Millisecond)))
		var stamps []string
		for _, awaited := range []int{jobs / 10, jobs} { // a peer may need more than Patience for all
			harness.Eventually(b, func() error {
				data, _ := os.ReadFile(path)
				if stamps = strings.Fields(string(data)); len(stamps) < awaited {
					return fmt.Errorf("%d of %d jobs have run", len(stamps), jobs)
				}
				return nil
			})
		}
		var late []float64
		for _, stamp := range stamps {
			seconds, err := strconv.ParseFloat(stamp, 64)
			if err != nil {
				b.Fatal(err)
			}
			late = append(late, (seconds-float64(due.Unix()))*1000)
		}
		time.Sleep(time.Duration(jobs) * time.Millisecond) // results are still being recorded
		return quantile(late, 0.99)
	}
}

// workflows is a file of so many workflows of one command.
func workflows(count int, schedule, command string) string {
	var file strings.Builder
	for i := range count {
		fmt.Fprintf(&file, "---\nname: w%d\nschedule: '%s'\ncommand: %s\n", i, schedule, command)
	}
	return file.String()
}

func (d *dkron) defineMany(count int, schedule, command string) {
	for i := range count {
		d.define(fmt.Sprint("w", i), schedule, "", command)
	}
}

// bareSpawnsWhenDue is the floor: it sleeps until the instant, and records nothing.
func bareSpawnsWhenDue(b *testing.B, jobs int) rival {
	dir := b.TempDir()
	return rival{"bare spawns", lateness(b, dir, jobs, time.Second, time.Second, func(due time.Time) {
		var left atomic.Int64
		left.Store(int64(jobs))
		for range min(jobs, 8) {
			go func() {
				time.Sleep(time.Until(due) - 2*time.Millisecond) // the kernel lets a long nap overshoot
				for nap(time.Until(due)); left.Add(-1) >= 0; {
					cmd := exec.Command("/bin/sh", "-c", stampCommand)
					cmd.Dir = dir
					_ = cmd.Run() // a stamp that lacks fails the benchmark
				}
			}()
		}
	})}
}

func benchLateness(b *testing.B, jobs, daguRounds int) {
	on(b, func(b *testing.B, s setup) {
		a := s.start(b)
		ours := lateness(b, a.Work, jobs, time.Second, time.Second, func(due time.Time) { a.Apply("all", workflows(jobs, at(due), stampCommand)) })
		rivals := withDkron(b, s, func(d *dkron) measure {
			lead := time.Second + time.Duration(jobs)*5*time.Millisecond
			if s.slow {
				lead *= 4
			}
			return lateness(b, d.work, jobs, lead, time.Second, func(due time.Time) { d.defineMany(jobs, at(due), stampCommand) })
		}, bareSpawnsWhenDue(b, jobs))
		compare(b, "ms", ours, withDagu(b, s, daguRounds, func(d *dagu) measure {
			lead := 3*time.Second + time.Duration(jobs)*7*time.Millisecond
			late := lateness(b, d.work, jobs, lead, time.Minute, func(due time.Time) {
				d.defineMany(jobs, due, stampCommand)
				d.serve()
			})
			return func() float64 {
				defer d.stop()
				return late()
			}
		}, rivals...)...)
	}, one, slowOne)
}

func BenchmarkLatenessOfOneJob(b *testing.B)            { benchLateness(b, 1, 3) }
func BenchmarkLatenessP99OfThousandAtOnce(b *testing.B) { benchLateness(b, 1000, 1) }
