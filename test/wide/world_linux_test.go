// Package wide times every command and API call, on a small input and on a large one:
//
//	go test ./test/wide -run '^$' -bench . -benchtime 3x
//
// Beside the time of each it reports the CPU time of the agent and of the command,
// and the longest that another request had to wait meanwhile.
package wide

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/sched/agent/api"
	"example.com/sched/test/harness"
)

var (
	large = flag.Int("large", 10_000, "how many workflows, tasks and so on a large input has")
	keep  = flag.String("keep", "", "a folder in which the data is kept for the next time")
)

const small = 10

func TestMain(m *testing.M) { harness.Main(m) }

// world is an agent with n of something.
type world struct {
	*harness.Agent
	b      *testing.B
	n      int
	socket *http.Client
	serial int
}

// inWorlds times steps in a small and a large world. fill runs once for a data
// folder, however often that is used.
func inWorlds(b *testing.B, fill func(*world), steps func(*world)) {
	for _, n := range []int{small, *large} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			w := &world{Agent: harness.New(b, "a", "--listen", "127.0.0.1:0"), b: b, n: n}
			if *keep != "" {
				w.Dir, w.Work = filepath.Join(*keep, b.Name(), "data"), filepath.Join(*keep, b.Name(), "work")
				w.Client = api.NewClient(w.Dir)
				w.must(os.MkdirAll(w.Work, 0o755))
			}
			w.socket = &http.Client{Transport: &http.Transport{
				DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return api.Dial(ctx, w.Dir) },
			}}
			if w.Start(); w.Read("filled") == "" {
				fill(w)
				w.Write("filled", "yes")
			}
			steps(w)
			w.Stop()
		})
	}
}

func (w *world) must(err error) {
	w.b.Helper()
	if err != nil {
		w.b.Fatal(err)
	}
}

// each calls do with 0 to count-1, several at a time.
func (w *world) each(count int, do func(ctx context.Context, i int) error) {
	w.b.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error { return do(w.b.Context(), i) })
	}
	w.must(group.Wait())
}

// repeat joins the texts for 0 to n-1.
func (w *world) repeat(text func(i int) string) string {
	var all strings.Builder
	for i := range w.n {
		all.WriteString(text(i))
	}
	return all.String()
}

// time makes a benchmark of each line of a script. A line is the arguments of a
// command, or a method, a path and a body. After "!" it has to fail. What follows
// " ; " undoes it, and is not timed. $N is n, $L is n-1, and $I is new each time.
func (w *world) time(script string) {
	for line := range strings.Lines(strings.TrimSpace(script)) {
		steps := strings.Split(strings.TrimSpace(line), " ; ")
		w.measure(steps[0], func(b *testing.B) time.Duration {
			w.serial++
			return w.do(b, steps[0])
		}, func(b *testing.B) {
			for _, undo := range steps[1:] {
				w.do(b, undo)
			}
		})
	}
}

// do carries out a line, and returns the CPU time of its command.
func (w *world) do(b *testing.B, line string) time.Duration {
	line, fails := strings.CutPrefix(line, "!")
	serial := fmt.Sprint(os.Getpid(), "0", w.serial)
	words := strings.Fields(strings.NewReplacer("$N", strconv.Itoa(w.n), "$L", strconv.Itoa(w.n-1), "$I", serial).Replace(line))
	var cpu time.Duration
	var err error
	if words[0] == strings.ToUpper(words[0]) {
		err = w.call(words[0], words[1], strings.Join(words[2:], " "))
	} else {
		cpu, err = w.command(words)
	}
	if (err != nil) != fails {
		b.Fatalf("%s: %.1000v", line, err)
	}
	return cpu
}

func (w *world) command(args []string) (time.Duration, error) {
	var said strings.Builder
	cmd := w.Command(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader("a value to be kept secret"), &said
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	if !cmd.ProcessState.Success() {
		return cpu, errors.New(said.String())
	}
	return cpu, nil
}

func (w *world) call(method, path, body string) error {
	req, err := http.NewRequest(method, "http://sched"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := w.socket.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		said, _ := io.ReadAll(resp.Body)
		return errors.New(string(said))
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

func (w *world) measure(name string, step func(*testing.B) time.Duration, undo func(*testing.B)) {
	w.b.Run(strings.ReplaceAll(name, "/", "."), func(b *testing.B) {
		var agent, command time.Duration
		for b.Loop() {
			b.StopTimer()
			before := w.agentCPU()
			b.StartTimer()
			command += step(b)
			b.StopTimer()
			agent += max(0, w.agentCPU()-before)
			undo(b)
			b.StartTimer()
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms")
		b.ReportMetric(agent.Seconds()*1000/float64(b.N), "agent-ms")
		b.ReportMetric(command.Seconds()*1000/float64(b.N), "command-ms")
		b.ReportMetric(w.longestWait(func() { step(b) }).Seconds()*1000, "wait-ms")
		undo(b)
	})
}

func (w *world) agentCPU() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", w.Pid()))
	for _, path := range threads {
		var spent time.Duration
		data, _ := os.ReadFile(path) // a thread may just have ended
		_, _ = fmt.Sscan(string(data), &spent)
		total += spent
	}
	return total
}

// longestWait repeats a trifling request during some work. Like every tick and
// every task, it needs the state to itself for a moment.
func (w *world) longestWait(work func()) (longest time.Duration) {
	var asker errgroup.Group
	ctx, stop := context.WithCancel(w.b.Context())
	asker.Go(func() error {
		for pace := time.Tick(time.Millisecond); ctx.Err() == nil; <-pace {
			began := time.Now()
			if _, err := w.Client.Audit(ctx, api.AuditQuery{Limit: 1}); err == nil {
				longest = max(longest, time.Since(began))
			}
		}
		return nil
	})
	defer func() { stop(); _ = asker.Wait() }()
	work()
	return
}
