package exec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	osexec "os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/sched/dag"
	"example.com/sched/exec/proc"
)

func TestEveryTokenGetsOneResult(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var jobs []Job
	for range eventBuffer + 50 {
		jobs = append(jobs, r.job("echo $SCHED_FENCING_TOKEN >> ran"))
	}
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() { r.Start(jobs...) })
	}
	callers.Wait()
	r.await("all tasks, with nobody reading events", func() bool {
		text, _ := os.ReadFile(r.dir + "/ran")
		return bytes.Count(text, []byte("\n")) >= len(jobs)
	})
	seen := map[dag.Token]bool{}
	for range jobs {
		got := r.result()
		r.expect(got, dag.Success, "")
		seen[got.Token] = true
	}
	r.Start(jobs[0])
	last := r.job("wc -l < ran")
	if got := r.run(last); got.Token != last.Token || len(seen) != len(jobs) || strings.TrimSpace(r.output(last)) != fmt.Sprint(len(jobs)) {
		t.Errorf("%d tokens had results, and %s ran", len(seen), r.output(last))
	}
}

func TestAJobWaitsForItsInstant(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	soon, stopped := r.job("true"), r.job("touch ran")
	due := dag.At(time.Now().Add(100 * time.Millisecond))
	soon.NotBefore, stopped.NotBefore = Now()+Uptime(100*time.Millisecond), Now()+Uptime(time.Hour)
	r.Start(stopped)
	if got := r.run(soon); got.State != dag.Success || got.Started < due {
		t.Errorf("the job of %v: %+v", due, got)
	}
	r.Stop(stopped.Token, false)
	r.expect(r.result(), dag.Stopped, "stopped on request")
	if _, err := os.Stat(r.dir + "/ran"); err == nil {
		t.Error("a job ran that was stopped while it waited")
	}
}

func TestReattach(t *testing.T) {
	t.Parallel()
	r := detachedRig(t)
	r.config.Dir += strings.Repeat("/longer than the address of a socket", 5)
	first := r.attach()
	keeper := r.process()
	kept, forgotten, running := r.job("echo k=v > $SCHED_OUTPUT"), r.job("true"), r.job("echo before; "+hold+"; echo after")
	r.run(kept)
	r.run(forgotten)
	r.Start(running)
	r.Forget(forgotten.Token, running.Token)

	got := r.reattach()
	if got.Journal != first.Journal || r.process() != keeper || !slices.Equal(got.Running, []dag.Token{running.Token}) ||
		len(got.Finished) != 1 || fmt.Sprint(got.Finished[0].Outputs) != "[{k v}]" {
		t.Fatalf("got %+v", got)
	}
	r.must(r.Close())
	if _, open := <-r.Events(); open {
		t.Error("Events is open after Close")
	}
	r.release()
	r.await("the keeper to end with its last task", func() bool { return !keeper.Alive() })

	got = r.attach()
	if got.Journal != first.Journal || got.Running != nil || len(got.Finished) != 2 || got.Finished[1].State != dag.Success || r.output(running) != "before\nafter\n" {
		t.Fatalf("got %+v", got)
	}
	r.Start(running)
	r.Forget(kept.Token)
	if got = r.reattach(); len(got.Finished) != 1 || got.Running != nil {
		t.Fatalf("got %+v", got)
	}
	r.Forget(running.Token)
	if got = r.reattach(); got.Finished != nil || got.Journal != first.Journal || len(r.homes()) != 1 {
		t.Fatalf("got %+v in %v", got, r.homes())
	}
}

func TestAttachRefuses(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for reason, config := range map[string]Config{
		"another agent":  r.config,
		"no such file":   {Dir: r.dir + "/a", Executable: r.dir + "/missing"},
		"did not answer": {Dir: r.dir + "/b", Executable: "/usr/bin/false"},
	} {
		if _, _, err := Attach(config); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}

// killAgent has an agent of its own start a job, and signals its process group.
func (r *rig) killAgent(job Job, sig syscall.Signal) proc.ID {
	self, err := os.Executable()
	r.must(err)
	agent := osexec.Command(self, agentCommand)
	agent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := agent.StdinPipe()
	r.must(err)
	r.must(agent.Start())
	r.must(json.NewEncoder(stdin).Encode(agentOrder{r.config, job}))
	leader := r.pid("leader")
	r.must(syscall.Kill(-agent.Process.Pid, sig))
	stdin.Close()
	_ = agent.Wait()
	return leader
}

func TestTasksOutliveTheirAgent(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		r := detachedRig(t)
		job := r.job("echo $$ > leader; " + hold + "; echo after")
		r.killAgent(job, sig)
		if got := r.attach(); len(got.Running) != 1 {
			t.Fatalf("got %+v", got)
		}
		r.release()
		r.expect(r.result(), dag.Success, "")
		if r.output(job) != "after\n" {
			t.Errorf("output %q", r.output(job))
		}
	}
}

func TestEphemeral(t *testing.T) {
	t.Parallel()
	r := detachedRig(t)
	r.config.Ephemeral = true
	leader := r.killAgent(r.job("echo $$ > leader; exec sleep 1000"), syscall.SIGKILL)
	r.await("the task's end", func() bool { return !leader.Alive() })

	r.attach()
	keeper := r.process()
	r.Start(r.job("echo $$ > second; exec sleep 1000"))
	second := r.pid("second")
	r.must(r.Close())
	r.gone(second, keeper)
}

func TestKeeperDeath(t *testing.T) {
	t.Parallel()
	r := detachedRig(t)
	first := r.attach()
	running, queued := r.job("echo at=1 > $SCHED_CHECKPOINT; "+stubborn), r.job("touch ran")
	r.Start(running)
	ids := []proc.ID{r.pid("leader"), r.pid("orphan")}
	r.await("output", func() bool { return r.output(running) != "" })
	keeper := r.freeze()
	r.Start(queued)
	keeper.Kill()

	got := r.result()
	r.expect(got, dag.Lost, "keeper died")
	r.gone(ids...)
	if string(got.Excerpt) != "started\n" || len(got.Checkpoint) != 1 || got.InDoubt || got.Started == 0 {
		t.Errorf("got %+v", got)
	}
	r.expect(r.result(), dag.Ready, "before it started")
	r.expect(r.run(r.job("test ! -e ran")), dag.Success, "")
	if again := r.reattach(); len(again.Finished) != 3 || again.Journal != first.Journal {
		t.Errorf("got %+v", again)
	}
}

func TestKeeperDeathWithNoAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Start(r.job(stubborn))
	leader, orphan, keeper := r.pid("leader"), r.pid("orphan"), r.process()
	r.must(r.Close())
	keeper.Kill()
	r.expect(r.attach().Finished[0], dag.Lost, "keeper died")
	r.gone(leader, orphan)
}

func TestKeeperTerminated(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Start(r.job("echo $$ > leader; exec sleep 1000"))
	leader := r.pid("leader")
	r.must(syscall.Kill(r.process().Pid, syscall.SIGTERM))
	r.expect(r.result(), dag.Lost, "SIGTERM")
	r.gone(leader)
}

func TestKeeperCannotBeReplaced(t *testing.T) {
	t.Parallel()
	r := detachedRig(t)
	self, _ := os.Executable()
	r.config.Executable = r.dir + "/sched"
	r.must(os.Symlink(self, r.config.Executable))
	r.attach()
	r.Start(r.job("echo $$ > leader; exec sleep 1000"))
	r.pid("leader")
	r.must(os.Remove(r.config.Executable))
	r.process().Kill()
	r.expect(r.result(), dag.Lost, "")
	r.expect(r.run(r.job("true")), dag.Ready, "cannot be started")
	r.must(os.Symlink(self, r.config.Executable))
	r.expect(r.run(r.job("true")), dag.Success, "")
}

func TestUpgrade(t *testing.T) {
	t.Parallel()
	for _, change := range []func(*rig){
		func(r *rig) { r.config.Env = append(r.config.Env, "MORE=1") },
		func(r *rig) {
			self, _ := os.Executable()
			r.config.Executable = r.dir + "/sched"
			r.must(os.WriteFile(r.config.Executable+".sh", []byte("#!/bin/sh\nexec '"+self+"' \"$@\"\n"), 0o600))
			r.must(osexec.Command("install", r.config.Executable+".sh", r.config.Executable).Run())
		},
	} {
		r := newRig(t)
		old, held, stopped := r.process(), r.job(hold), r.job("echo $$ > leader; exec sleep 1000")
		r.Start(held, stopped)
		r.pid("leader")
		change(r)
		if got := r.reattach(); len(got.Running) != 2 || r.process() == old {
			t.Fatalf("got %+v", got)
		}
		r.expect(r.run(r.job(fmt.Sprintf("test $PPID = %d", r.process().Pid))), dag.Success, "")
		r.Stop(stopped.Token, false)
		r.expect(r.result(), dag.Stopped, "")
		r.release()
		r.expect(r.result(), dag.Success, "")
		r.Forget(held.Token, stopped.Token)
		r.await("the old keeper to go", func() bool { return !old.Alive() && len(r.homes()) == 1 })
	}
}

func TestJournalID(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*rig, home) error{
		"emptied":   func(_ *rig, h home) error { return os.Truncate(h.journal(), 0) },
		"cut":       func(_ *rig, h home) error { return os.Truncate(h.journal(), 150) },
		"removed":   func(_ *rig, h home) error { return os.Remove(h.journal()) },
		"home gone": func(_ *rig, h home) error { return os.RemoveAll(string(h)) },
		"all gone":  func(r *rig, _ home) error { return os.RemoveAll(r.config.Dir) },
		"bad index": func(r *rig, _ home) error { return os.Truncate(r.config.Dir+"/index", 5) },
	} {
		r := detachedRig(t)
		first := r.attach()
		r.run(r.job("true"))
		r.must(r.Close())
		r.must(harm(r, r.homes()[0]))
		second := r.attach()
		if third := r.reattach(); second.Journal == first.Journal || third.Journal != second.Journal {
			t.Errorf("%s: ids %s, %s, %s", name, first.Journal, second.Journal, third.Journal)
		}
	}
}

func TestReboot(t *testing.T) {
	t.Parallel()
	r := detachedRig(t)
	bystander := osexec.Command("sleep", "1000")
	r.must(bystander.Start())
	samePid := proc.ID{Pid: bystander.Process.Pid, Seen: proc.Uptime()}
	t.Cleanup(func() { samePid.Kill(); _ = bystander.Wait() })

	h := home(r.config.Dir + "/" + homePrefix + "old")
	r.must(os.MkdirAll(string(h), 0o700))
	r.must(os.WriteFile(r.config.Dir+"/index", []byte(`{"journal":"old","boot":"earlier","homes":["keeper-old"]}`), 0o600))
	j := newJournal(h.journal(), head{"earlier", samePid})
	r.must(j.put(entry{Token: 1}))
	r.must(j.put(entry{Token: 2, SQL: true}))
	j.finish(&dag.Result{Token: 3, State: dag.Success})
	j.close()

	got := r.attach()
	if got.Journal == "old" || len(got.Finished) != 3 || got.Finished[0].InDoubt || !got.Finished[1].InDoubt || !samePid.Alive() {
		t.Fatalf("got %+v", got)
	}
	r.expect(got.Finished[0], dag.Lost, "the machine restarted")
	r.expect(got.Finished[2], dag.Success, "")
}

func TestLeaseEndsWithNoAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	leased, free := r.job(stubborn), r.job(hold)
	leased.Lease = Lease{Min: time.Second, Max: time.Second}
	r.Renew(Now() + Uptime(time.Hour))
	r.Start(leased, free)
	leader, orphan := r.pid("leader"), r.pid("orphan")
	r.Renew(Now())
	r.must(r.Close())
	r.await("the lease to end", func() bool { return !leader.Alive() && !orphan.Alive() })

	got := r.attach()
	if got.Finished == nil {
		got.Finished = append(got.Finished, r.result())
	}
	r.expect(got.Finished[0], dag.Lost, "lease")
	r.release()
	r.expect(r.result(), dag.Success, "")

	late := r.job("true")
	late.Lease = leased.Lease
	r.expect(r.run(late), dag.Ready, "lease")
}

func TestARenewalOutlastsItsAgentAndItsKeeper(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	brief := func(command string) Job {
		job := r.job(command)
		job.Lease = Lease{Min: 1, Max: 1}
		return job
	}
	r.Renew(Now() + Uptime(time.Hour))
	r.Start(brief("echo $$ > leader; " + hold))
	r.pid("leader")
	r.reattach()
	r.expect(r.run(brief("true")), dag.Success, "")
	r.Renew(Now() + Uptime(time.Hour))
	r.process().Kill()
	r.expect(r.result(), dag.Lost, "keeper died")
	r.expect(r.run(brief("true")), dag.Success, "")
}
