package storage

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
	"example.com/sched/test/harness"
)

// smallDisk puts an agent's data folder on a disk of its own.
func smallDisk(t *testing.T, a *harness.Agent) {
	needMounts(t)
	must(t, os.Mkdir(a.Dir, 0o700))
	must(t, unix.Mount("small", a.Dir, "tmpfs", 0, "size=64m,mode=700"))
	t.Cleanup(func() {
		a.Crash()
		must(t, unix.Unmount(a.Dir, unix.MNT_DETACH))
	})
}

// fill leaves so many bytes free, and returns the function that makes room again.
func fill(t *testing.T, a *harness.Agent, spare int64) func() {
	path := filepath.Join(a.Dir, "ballast")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	defer file.Close()
	for err == nil {
		_, err = file.Write(make([]byte, 1<<20))
	}
	if !errors.Is(err, unix.ENOSPC) {
		t.Fatal(err)
	}
	size, err := file.Seek(0, io.SeekEnd)
	must(t, errors.Join(err, file.Truncate(size-spare)))
	return func() { must(t, os.Remove(path)) }
}

// triggerUntilRefused returns the runs that were acknowledged, and the refusal.
func triggerUntilRefused(t *testing.T, a *harness.Agent) (runs []string, refusal error) {
	for range 2000 {
		acted, err := a.Client.Trigger(t.Context(), "w", api.TriggerRequest{Params: []dag.Pair{{Name: "p", Value: strings.Repeat("x", 500)}}})
		if err != nil {
			return runs, err
		}
		runs = append(runs, acted.Run)
	}
	t.Fatal("the disk never filled")
	return nil, nil
}

func awaitSuccess(t *testing.T, a *harness.Agent, runs ...string) {
	t.Helper()
	for _, id := range runs {
		harness.Eventually(t, func() error {
			r, err := a.Client.Run(t.Context(), id, 0)
			if err == nil && r.State != dag.Success {
				err = fmt.Errorf("%s is %s: %s", id, r.State, r.Reason)
			}
			return err
		})
	}
}

func awaitStatus(t *testing.T, a *harness.Agent, text string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if status := a.Try("status"); !strings.Contains(status.Stdout+status.Stderr, text) {
			return errors.New(status.Stdout + status.Stderr)
		}
		return nil
	})
}

const anyRun = "overlap: allow\nparams: {p: x}\ncommand: echo hello"

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	var alerted atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "disk") {
			alerted.Store(true)
		}
	}))
	defer hook.Close()
	a := harness.New(t, "a")
	smallDisk(t, a)
	a.Start()
	a.Sched("channel", "add", "ops", "webhook", "--file", a.Write("url", hook.URL))
	a.Apply("w", anyRun)
	a.Apply("pulse", "schedule: '* * * * * *'\ncommand: 'true'")

	fill(t, a, 1<<20)
	harness.Eventually(t, func() error {
		if !alerted.Load() {
			return errors.New("there was no alert")
		}
		return nil
	})
	// So much history comes of one small command that the state file needs room first.
	a.Apply("many", "schedule: '@daily'\npaused: true\nif: 'false'\ncommand: x")
	a.Sched("backfill", "many", "--from", "2010-01-01", "--to", "2019-12-31", "--wait")
	makeRoom := fill(t, a, 0)
	runs, refusal := triggerUntilRefused(t, a)
	harness.Contains(t, refusal.Error(), "no space left", "goes on once the disk has room")
	awaitStatus(t, a, "no space left")
	awaitRuns(t, a, "many", 3652)

	makeRoom()
	// The agent leads again only after an election timeout, which the next tick shows.
	awaitSuccess(t, a, fmt.Sprint("pulse@", len(history(t, a, "pulse"))+1))
	awaitSuccess(t, a, append(runs, a.Sched("trigger", "w"))...)
	a.Kill()
	a.Start()
	awaitSuccess(t, a, runs...)
	awaitRuns(t, a, "many", 3652)
}

func TestARestartOnAFullDisk(t *testing.T) {
	t.Parallel()
	a := harness.New(t, "a")
	smallDisk(t, a)
	a.Start()
	a.Apply("w", anyRun)
	makeRoom := fill(t, a, 0)
	runs, _ := triggerUntilRefused(t, a)
	a.Stop()
	fill(t, a, 0)
	a.Launch()
	harness.Eventually(t, func() error {
		if strings.Count(a.Log(), "no space left") < 2 {
			return errors.New("the agent has not said what it lacks")
		}
		return nil
	})
	makeRoom()
	harness.Eventually(t, func() error {
		if !a.Running() {
			a.Launch() // as a service manager would
		}
		_, err := a.Client.Trigger(t.Context(), "w", api.TriggerRequest{})
		return err
	})
	awaitSuccess(t, a, runs...)
	if strings.Contains(a.Log(), "goroutine") {
		t.Fatal("the agent panicked")
	}
}

func TestALeaderWithAFullDiskGivesWayAndCatchesUp(t *testing.T) {
	t.Parallel()
	listen := []string{"--listen", "127.0.0.1:0"}
	a := harness.New(t, "a", listen...)
	smallDisk(t, a)
	a.Start()
	b := a.Invite("b", listen...)
	harness.Settle(t, []*harness.Agent{a, b, a.Invite("c", listen...)})
	b.Apply("w", "params: {p: x}\nif: 'false'\ncommand: x")
	makeRoom := fill(t, a, 0)
	var last api.Acted
	for range 1100 { // more than the tail of the log holds
		harness.Eventually(t, func() (err error) {
			last, err = b.Client.Trigger(t.Context(), "w", api.TriggerRequest{Params: []dag.Pair{{Name: "p", Value: strings.Repeat("x", 500)}}})
			return err
		})
	}
	awaitStatus(t, a, "no space left")
	makeRoom()
	awaitSuccess(t, a, last.Run)
}

// starve lets a process open no more files, and returns the function that ends that.
func starve(t *testing.T, pid int) func() {
	var old unix.Rlimit
	must(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &old))
	must(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: old.Max}, nil))
	return func() { must(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &old, nil)) }
}

func TestNoFileDescriptorsLeft(t *testing.T) {
	t.Parallel()
	a := harness.Start(t, "a")
	a.Apply("w", anyRun)
	a.Apply("pulse", "schedule: '* * * * * *'\nif: 'false'\ncommand: x")
	a.Sched("trigger", "w", "--wait")
	history(t, a, "w") // opens the connection that is used from here on
	var relief []func()
	for _, pid := range append(a.Keepers(), a.Pid()) {
		relief = append(relief, starve(t, pid))
	}

	acted, err := a.Client.Trigger(t.Context(), "w", api.TriggerRequest{})
	must(t, err)
	newcomer := a.Command("trigger", "w", "--wait")
	must(t, newcomer.Start())
	awaitSuccess(t, a, fmt.Sprint("pulse@", len(history(t, a, "pulse"))+2))
	harness.Contains(t, a.Log(), "too many open files")

	for _, relieve := range slices.Backward(relief) {
		relieve()
	}
	must(t, newcomer.Wait())
	awaitSuccess(t, a, acted.Run)
	harness.Contains(t, a.Sched("logs", acted.Run), "hello")
}
