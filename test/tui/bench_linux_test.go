package tui_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
	"example.com/sched/test/harness"
	"example.com/sched/tui/words"
)

// BenchmarkViews measures the UI at 160x50. Run it with -benchtime 1x.
func BenchmarkViews(b *testing.B) {
	b.Run("small", small.bench)
	b.Run("large", large.bench)
}

func (s size) bench(b *testing.B) {
	a := harness.Start(b, "a")
	s.populate(b, a)
	syscall.Sync() // or commits would wait for the large log to reach the disk
	s.timeViews(b, a)
}

// sample reports the median of some times, and of enough of them the 95th percentile.
func sample(b *testing.B, name string, count int, once func(i int) time.Duration) {
	times := make([]time.Duration, count)
	for i := range times {
		times[i] = once(i)
	}
	slices.Sort(times)
	b.ReportMetric(times[count/2].Seconds()*1000, name+"-ms")
	if count >= 20 {
		b.ReportMetric(times[count*95/100].Seconds()*1000, name+"-p95-ms")
	}
	b.ReportMetric(0, "ns/op")
}

// view is how to get to a view, and what shows that it has loaded.
type view struct {
	name, from, open, shows string
	// keys, pressed in turn, each change the screen.
	keys []string
}

var downUp, upDown = []string{"j", "k"}, []string{"k", "j"}

var views = []view{
	{"list", "4", "1", "flow-0007", downUp},
	{"filter", "1", "/", "/", []string{"7", "\x7f"}},
	{"marked", "1", "*", "marked", downUp},
	{"jump", "1", ":", "Jump", []string{"f", "\x7f"}},
	{"help", "1", "?", "Keys", nil},
	{"why", "1", "w", "sched rerun", nil},
	{"running", "1", "2", "line@", downUp},
	{"upcoming", "1", "3", "UTC", downUp},
	{"agents", "1", "4", "alive", nil},
	{"pools", "1", "5", "closed", nil},
	{"alerts", "1", "6", "no channel", nil},
	{"audit", "1", "A", "ACTION", downUp},
	{"runs", ":grid", "\r", "@60", downUp},
	{"grid", ":grid\r", "\t", "t9", downUp},
	{"backfills", ":grid\r\t", "\t", "No backfills", nil},
	{"state", ":grid\r\t\t", "\t", "a value", downUp},
	{"definition", ":dense\r", "d", "applied", downUp},
	{"graph", ":wide@1", "\r", "▏", upDown},
	{"timeline", ":wide@1\r", "\t", "critical path", upDown},
	{"dense-graph", ":dense@1", "\r", "t0", downUp},
	{"dense-timeline", ":dense@1\r", "\t", "AGENT", downUp},
	{"copies-graph", ":copies@1", "\r", " ready", nil},
	{"copies", ":copies@1\r", "\r", "AGENT", downUp},
	{"log", ":talker\r", "l", "the last line", []string{"\x1b[5~"}},
}

// time measures from the key that opens the view until it shows, and from a key to its frame.
func (v view) time(b *testing.B, a *harness.Agent) {
	var t *terminal
	sample(b, "open", 3, func(i int) time.Duration {
		if i > 0 {
			t.close()
		}
		t = startLoaded(b, a)
		t.send(v.from)
		return t.press(v.open, v.shows)
	})
	if v.keys != nil {
		sample(b, "key", 20, func(i int) time.Duration { return t.press(v.keys[i%len(v.keys)], "") })
	}
	b.ReportMetric(t.peakMiB(), "peak-MiB")
}

func labelled(glyph, task string) string { return glyph + " " + task }

func (s size) timeViews(b *testing.B, a *harness.Agent) {
	b.Run("start", func(b *testing.B) {
		for name, text := range map[string]string{"first-screen": "flow-0007", "all-rows": fmt.Sprint("1/", s.workflows+others)} {
			sample(b, name, 21, func(int) time.Duration {
				start := time.Now()
				t := startTerminal(b, a)
				defer t.close()
				t.await(text)
				took := time.Since(start)
				t.awaitAllRows() // or the agent would still be busy with them at the next start
				return took
			})
		}
	})
	for _, v := range views {
		b.Run(v.name, func(b *testing.B) { v.time(b, a) })
	}
	b.Run("change-list", func(b *testing.B) {
		t := startLoaded(b, a)
		sample(b, "change", 40, func(i int) time.Duration {
			if i%2 == 0 {
				return t.timed(func() error { return a.Client.Pause(b.Context(), "flow-0007") }, "paused")
			}
			return t.timed(func() error { return a.Client.Resume(b.Context(), "flow-0007", api.ResumeRequest{}) }, "in 1")
		})
	})
	for _, c := range []struct {
		name, keys, run string
		task            int
		shows           func(glyph, task string) string
	}{
		{"graph", ":wide@1\r", "wide@1", s.tasks - 1, labelled},
		{"dense-graph", ":dense@1\r", "dense@1", 10*s.tasks - 1, labelled},
		{"dense-timeline", ":dense@1\r\t", "dense@1", 10*s.tasks - 1, labelled},
		{"grid", ":grid\r\t", "grid@60", s.tasks - 1, func(glyph, _ string) string { return "[" + glyph + "]" }},
	} {
		b.Run("change-"+c.name, func(b *testing.B) {
			t, task := startLoaded(b, a), fmt.Sprint("t", c.task)
			t.press(c.keys+"/"+task+"\r", "/"+task)
			mark := func(state dag.State) error {
				_, err := a.Client.Mark(b.Context(), c.run, api.MarkRequest{Task: task, State: state})
				return err
			}
			_ = mark(dag.Skipped) // it may be so already
			sample(b, "change", 20, func(i int) time.Duration {
				state := []dag.State{dag.Success, dag.Skipped}[i%2]
				return t.timed(func() error { return mark(state) }, c.shows(words.Glyph(state), task))
			})
		})
	}
	b.Run("search-log", func(b *testing.B) {
		t := startLoaded(b, a)
		t.press(":talker\rl", "the last line")
		sample(b, "search", 1, func(int) time.Duration { return t.press("/the first\r", "/orders/00000001") })
	})
	b.Run("idle", func(b *testing.B) {
		const idle = 10 * time.Second
		t := startLoaded(b, a)
		before := t.cpu()
		time.Sleep(idle)
		b.ReportMetric(100*float64(t.cpu()-before)/float64(idle), "cpu-%")
		b.ReportMetric(0, "ns/op")
	})
}
