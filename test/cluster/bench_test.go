package cluster

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/sched/agent/api"
	"example.com/sched/test/harness"
)

func report(b *testing.B, what string, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds(), what+"-median-s")
	b.ReportMetric(times[len(times)-1].Seconds(), what+"-worst-s")
}

// BenchmarkFailover kills the leader just before a tick, and times how long it
// is until that tick's task runs.
func BenchmarkFailover(b *testing.B) {
	all := harness.Cluster(b, 3)
	all[0].Apply("ticker", ticker)
	var times []time.Duration
	for b.Loop() {
		leader, _ := harness.Leader(b, all)
		awaitTick(b, leader)
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(950 * time.Millisecond)))
		killed := time.Now()
		leader.Kill()
		awaitTick(b, leader)
		times = append(times, time.Since(killed))
		leader.Start()
		harness.Settle(b, all)
	}
	checkTicks(b, all[0])
	report(b, "resumed", times)
}

// BenchmarkRerun times, beyond --lost-after, how long the task of a dead leader
// takes to start elsewhere.
func BenchmarkRerun(b *testing.B) {
	const lostAfter = 5 * time.Second
	all := harness.Cluster(b, 3, "--lost-after", lostAfter.String())
	all[0].Apply("job", "on_lost: rerun\ncommand: echo up >> starts; [ $SCHED_ATTEMPT = 2 ] || exec sleep 300")
	var times []time.Duration
	for b.Loop() {
		leader, others := harness.Leader(b, all)
		drain := func(undo string) {
			for _, a := range others {
				leader.Sched("drain", a.Name, undo)
			}
		}
		drain("--undo=false")
		leader.Sched("trigger", "job")
		starts := len(awaitLines(b, leader, "starts", 2*len(times)+1))
		drain("--undo")
		killed := time.Now()
		powerOff(leader)
		awaitLines(b, leader, "starts", starts+1)
		times = append(times, time.Since(killed)-lostAfter)
		leader.Start()
		harness.Settle(b, all)
	}
	report(b, "beyond-lost-after", times)
}

// upsets reports how often an agent gave its leader up, or a leader an agent.
func upsets(b *testing.B, all []*harness.Agent) (stop func()) {
	count := func(text string) (n int) {
		for _, a := range all {
			n += strings.Count(a.Log(), text)
		}
		return n
	}
	gone, silent := count("the leader is gone"), count("stopped answering")
	return func() {
		b.ReportMetric(float64(count("the leader is gone")-gone), "leaders-given-up")
		b.ReportMetric(float64(count("stopped answering")-silent), "silences")
	}
}

// BenchmarkLargeApply applies about 13 MB through a follower while tasks keep every core busy.
func BenchmarkLargeApply(b *testing.B) {
	all := harness.Cluster(b, 3)
	// Linux shares the cores among sessions, and each task has one of its own.
	_, err := exec.LookPath("setsid")
	harness.Need(b, err)
	for _, a := range all {
		a.Stop()
		a.Wrapper = []string{"setsid"}
		a.Start()
		harness.Settle(b, all)
	}
	all[0].Apply("ticker", ticker)
	all[0].Apply("busy", fmt.Sprintf("shards: %d\ncommand: until [ -e go ]; do :; done", runtime.NumCPU()))
	all[0].Sched("trigger", "busy")
	defer upsets(b, all)()
	var times []time.Duration
	for b.Loop() {
		var text strings.Builder
		for i := range 5000 {
			fmt.Fprintf(&text, "---\nname: w%d\ntasks:\n", i)
			for task := range 10 {
				fmt.Fprintf(&text, "  - {id: t%d, command: echo %d %s}\n", task, len(times), strings.Repeat(rand.Text(), 9))
			}
		}
		_, others := harness.Leader(b, all)
		began := time.Now()
		others[0].Apply("many", text.String())
		times = append(times, time.Since(began))
	}
	all[0].Write("go", "")
	checkTicks(b, all[0])
	report(b, "apply", times)
}

// BenchmarkAgents runs 1,000 triggers from eight clients on clusters of several
// sizes, beside a ticker, and measures the leader.
func BenchmarkAgents(b *testing.B) {
	for _, size := range []int{1, 3, 10, 25, 50} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			all := []*harness.Agent{harness.Start(b, "a0", "--listen", "127.0.0.1:0")}
			for i := 1; i < size; i++ {
				all = append(all, all[0].Invite(fmt.Sprint("a", i), "--listen", "127.0.0.1:0"))
			}
			harness.Settle(b, all)
			leader, _ := harness.Leader(b, all)
			const idle, runs = 5 * time.Second, 1000
			before := cpuTime(b, leader)
			time.Sleep(idle)
			defer b.ReportMetric(100*float64(cpuTime(b, leader)-before)/float64(idle), "leader-idle-%cpu")

			leader.Apply("ticker", ticker)
			leader.Apply("job", "overlap: allow\ncommand: echo $SCHED_RUN_ID >> runs")
			defer upsets(b, all)()
			before = cpuTime(b, leader)
			total := 0
			for b.Loop() {
				trigger(b, leader, runs)
				total += runs
				awaitLines(b, leader, "runs", total)
			}
			b.ReportMetric(float64(total)/b.Elapsed().Seconds(), "runs/s")
			b.ReportMetric((cpuTime(b, leader)-before).Seconds()*1000/float64(total), "leader-cpu-ms/run")
			checkTicks(b, leader)
			if ran := slices.Sorted(slices.Values(awaitLines(b, leader, "runs", total))); len(ran) != total || len(slices.Compact(ran)) != total {
				b.Fatal("a run was doubled")
			}
		})
	}
}

func trigger(b *testing.B, a *harness.Agent, runs int) {
	var clients sync.WaitGroup
	defer clients.Wait()
	for range 8 {
		clients.Go(func() {
			for range runs / 8 {
				if _, err := a.Client.Trigger(b.Context(), "job", api.TriggerRequest{}); err != nil {
					b.Error(err)
				}
			}
		})
	}
}

// cpuTime is what an agent has used, where Linux tells.
func cpuTime(b *testing.B, a *harness.Agent) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", a.Pid()))
	harness.Need(b, err)
	fields := strings.Fields(string(stat))
	user, _ := strconv.Atoi(fields[13])
	system, _ := strconv.Atoi(fields[14])
	return time.Duration(user+system) * 10 * time.Millisecond
}
