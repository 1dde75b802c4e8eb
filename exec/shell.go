package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"example.com/sched/dag"
	"example.com/sched/dag/values"
	"example.com/sched/exec/proc"
	"example.com/sched/exec/tasklog"
)

// leftoverGrace is the most that a finished command waits for what it left behind.
const leftoverGrace = 2 * time.Second

// shell runs the commands of one keeper.
type shell struct {
	home        home
	spawner     *proc.Spawner
	env         []string
	null        *os.File
	hasPipefail func() bool
	spares      spares
	oomKills    recentCount
	// starting bounds the commands being set up, each of which may hold a thread.
	starting chan struct{}
}

func newShell(h home) (*shell, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	s := &shell{home: h, spawner: proc.NewSpawner(), null: null, starting: make(chan struct{}, 4)}
	s.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PWD=") })
	s.hasPipefail = sync.OnceValue(func() bool {
		p, err := s.spawner.Start(context.Background(), &proc.Command{Path: "/bin/sh", Args: []string{"sh", "-c", "set -o pipefail"}, Stdin: null})
		if err != nil {
			return false
		}
		defer unix.Close(p.Output[0])
		defer unix.Close(p.Output[1])
		return <-p.Exited == 0
	})
	return s, nil
}

// child is a command that was started.
type child struct {
	proc.Process
	limits   proc.Limits
	outlets  [2]*outlet // stdout and stderr
	oomKills int64      // of the machine, shortly before the start
	// reusable says that nothing was added to the attempt's folder.
	reusable bool
}

func (s *shell) run(a *attempt, r *dag.Result) error {
	files := s.home.files(a.job.Token)
	var c child
	err := s.start(a, files, &c)
	if err == nil {
		err = c.wait(a, r)
	}
	for _, o := range c.outlets {
		if o != nil {
			o.close()
		}
	}
	if c.limits != (proc.Limits{}) {
		proc.Release(s.home.mark(a.job.Token))
	}
	if c.reusable && s.spares.keep(files) {
		return err
	}
	defer files.remove()
	return a.gather(files, r, err)
}

func (s *shell) start(a *attempt, files taskFiles, c *child) error {
	select {
	case s.starting <- struct{}{}:
		defer func() { <-s.starting }()
	case <-a.ctx.Done():
		return a.ended()
	}
	job, sh := a.job, a.job.Task.Shell
	filled, err := values.FillShell(&job.Task, &job.Values, job.lookup)
	if err != nil {
		return err
	}
	var account *Account
	if sh.User != "" {
		if account, err = FindAccount(sh.User); err != nil {
			return err
		}
	}
	loan, lent := Loan(files), account.IsOther()
	if files, err = s.makeFiles(files, lent, job.Checkpoint); err != nil {
		return err
	}
	cmd := proc.Command{Dir: workdir(job), Stdin: s.null, Env: s.environment(job, account, filled.Env, files), Mark: s.home.mark(job.Token)}
	if cmd.Args, err = s.arguments(sh.Program, &filled, files); err != nil {
		return err
	}
	if cmd.Path, err = lookPath(cmd.Args[0], searchPath(cmd.Env), cmd.Dir); err != nil {
		return err
	}
	c.reusable = !lent && filled.Stdin == "" && cmd.Args[len(cmd.Args)-1] == filled.Script

	if filled.Stdin != "" {
		path, err := files.add("stdin", filled.Stdin)
		if err != nil {
			return err
		}
		if cmd.Stdin, err = os.Open(path); err != nil {
			return setupError{err}
		}
		defer cmd.Stdin.Close()
	}
	if lent {
		cmd.User = &account.ids
		if err := loan.Grant(account); err != nil {
			return fmt.Errorf("cannot run as user %s: %w", sh.User, err)
		}
	}

	if sh.Memory > 0 || sh.CPUs > 0 {
		c.limits = proc.Limit(&cmd, sh.Memory, sh.CPUs)
	}
	c.oomKills = s.oomKills.get(proc.OOMKills)
	if c.Process, err = s.spawner.Start(a.ctx, &cmd); err != nil {
		return startFault(&cmd, sh.User, err)
	}
	c.limits.Started(c.Tree)
	for i, stream := range []tasklog.Stream{tasklog.Stdout, tasklog.Stderr} {
		c.outlets[i] = newOutlet(c.Output[i], filled.Mask(logStream{a.log, stream}), c.outlets[0])
	}
	return nil
}

// makeFiles returns the path by which the command knows its folder.
func (s *shell) makeFiles(files taskFiles, lent bool, checkpoint []dag.Pair) (taskFiles, error) {
	if !lent {
		return files, s.spares.create(files, checkpoint)
	}
	folder, err := Loan(files).Open()
	if err != nil {
		return "", setupError{err}
	}
	return taskFiles(folder), taskFiles(folder).create(checkpoint)
}

func startFault(cmd *proc.Command, user string, err error) error {
	if _, ended := errors.AsType[*ending](err); ended {
		return err
	}
	if setup := (setupError{err}); setup.passing() {
		return setup
	}
	if errors.Is(err, syscall.E2BIG) {
		return errors.New("the command and its variables are together more than the system takes; pass large values in stdin or in a file")
	}
	if denied := unix.Access(cmd.Dir+"/.", unix.X_OK); denied != nil {
		return fmt.Errorf("cannot enter the workdir %s: %w", cmd.Dir, denied)
	}
	switch {
	case cmd.User != nil && errors.Is(err, syscall.EACCES):
		return fmt.Errorf("user %s may not enter the workdir %s, or may not run %s; set a workdir that is open to it", user, cmd.Dir, cmd.Path)
	case cmd.User != nil && errors.Is(err, syscall.EPERM):
		return fmt.Errorf("cannot run as user %s: the agent lacks the capabilities SETUID and SETGID", user)
	}
	return fmt.Errorf("cannot run %s: %w", cmd.Path, err)
}

// wait returns when nothing is left that belongs to the attempt.
func (c *child) wait(a *attempt, r *dag.Result) (err error) {
	var status syscall.WaitStatus
	select {
	case status = <-c.Exited:
		err = c.fault(status, a.job.Task.Shell)
		c.endLeftovers(a)
	case <-a.ctx.Done():
		err = a.ended()
		grace := time.AfterFunc(a.job.Task.KillGrace, a.kill)
		c.Tree.End(a.force)
		status = <-c.Exited
		c.drain()
		a.noteEnd(err, !grace.Stop())
	}
	r.ExitCode = new(exitCode(status))
	return err
}

// drain reports whether a process still holds one of the streams.
func (c *child) drain() (open bool) {
	for _, o := range c.outlets {
		open = o.drain() || open
	}
	return open
}

func (c *child) endLeftovers(a *attempt) {
	if !c.Tree.GroupLives() && !c.drain() {
		return
	}
	left := c.Tree.Leftovers(a.ctx.Done())
	if a.ended() == nil && left == 0 {
		return
	}
	grace := time.AfterFunc(min(a.job.Task.KillGrace, leftoverGrace), a.kill)
	defer grace.Stop()
	if a.ended() != nil {
		c.Tree.End(a.force)
		return
	}
	c.Tree.EndLeftovers(a.force)
	c.drain()
	what := "a process"
	if left > 1 {
		what = fmt.Sprintf("%d processes", left)
	}
	a.note("ended %s that the command left running; use `wait` to let background work finish, or `setsid` to let it live on", what)
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// fault says why a command that ended by itself failed, or is nil.
func (c *child) fault(status syscall.WaitStatus, sh *dag.Shell) error {
	code := exitCode(status)
	if code == 0 {
		return nil
	}
	what := fmt.Sprintf("exit status %d", code)
	if status.Signaled() {
		what = "killed by " + cmp.Or(unix.SignalName(status.Signal()), status.Signal().String())
	}
	switch {
	case c.limits.OutOfMemory():
		return outOfMemory(sh.Memory)
	case code == killedStatus && proc.OOMKills() > c.oomKills:
		what += ", probably because the machine ran out of memory"
	case c.limits.RefusesMemory():
		what += ", under a memory limit of " + humanize.IBytes(uint64(sh.Memory))
	default:
		what += statusHint(code)
	}
	return errors.New(what)
}

// killedStatus is the exit status after SIGKILL.
const killedStatus = 128 + int(syscall.SIGKILL)

func outOfMemory(limit int64) error {
	return fmt.Errorf("out of memory: killed at its limit of %s", humanize.IBytes(uint64(limit)))
}

// statusHint is what a shell means by an exit status, or "".
func statusHint(code int) string {
	switch code {
	case 126:
		return ": a command could not be run"
	case 127:
		return ": a command was not found"
	case 128 + int(syscall.SIGPIPE):
		return ": a step wrote to a pipe that nothing read any more, as happens before `head`"
	}
	return ""
}

// recentCount spares most tasks the reading of a counter that is slow to read.
type recentCount struct {
	mu    sync.Mutex
	value int64
	read  time.Time
}

func (c *recentCount) get(read func() int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) > time.Second {
		c.value, c.read = read(), time.Now()
	}
	return c.value
}
