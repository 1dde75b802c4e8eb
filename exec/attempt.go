package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"

	"example.com/sched/dag"
	"example.com/sched/dag/schedule"
	"example.com/sched/exec/engine"
	"example.com/sched/exec/tasklog"
)

// maxReason is the most bytes of a Reason.
const maxReason = 500

// tools is what the attempts of one keeper share.
type tools struct {
	home     home
	journal  *journal
	shell    *shell             // only in a keeper process
	handlers map[string]Handler // only in the agent
}

// attempt is a job in the keeper.
type attempt struct {
	*tools
	job   *Job
	log   *tasklog.Writer
	entry entry

	// ctx ends, with an *ending as its cause, when the attempt is to stop, and
	// force is closed when its grace is over.
	ctx    context.Context
	cancel context.CancelCauseFunc
	force  chan struct{}
	kill   func()

	watch      checkpointWatch // only watchCheckpoints touches it
	checkpoint []dag.Pair      // the last that was told; under the server's lock
}

// ending is why an attempt was cut short.
type ending struct {
	state  dag.State
	reason string
}

func (e *ending) Error() string { return e.reason }

func newAttempt(job *Job, t *tools) *attempt {
	a := &attempt{job: job, tools: t, force: make(chan struct{}), log: tasklog.NewWriter(job.Log, job.Task.MaxLog)}
	a.ctx, a.cancel = context.WithCancelCause(context.Background())
	a.kill = sync.OnceFunc(func() { close(a.force) })
	return a
}

// end asks the attempt to stop. The first reason stands.
func (a *attempt) end(state dag.State, reason string) { a.cancel(&ending{state, reason}) }

func (a *attempt) ended() *ending {
	e, _ := errors.AsType[*ending](context.Cause(a.ctx))
	return e
}

func (a *attempt) forced() bool {
	select {
	case <-a.force:
		return true
	default:
		return false
	}
}

func (a *attempt) run() *dag.Result {
	defer a.cancel(nil)
	job := a.job
	sleepUntil(a.ctx, job.NotBefore)
	if e := a.ended(); e != nil && e.state == dag.Lost {
		return notStarted(job.Token, e.reason)
	}
	a.entry = entry{Token: job.Token, Started: dag.At(time.Now()), Log: job.Log, SQL: job.Task.SQL != nil, Func: job.Task.Func != nil, Secrets: len(job.Secrets) > 0}
	r := &dag.Result{Token: job.Token, State: dag.Success, Started: a.entry.Started}
	defer a.startClock()()

	err := a.journal.put(a.entry)
	if err != nil {
		err = setupError{err}
	} else if err = context.Cause(a.ctx); err == nil {
		err = a.execute(r)
	}
	if setup, ok := errors.AsType[setupError](err); ok && setup.passing() {
		time.Sleep(retryPause)
		return notStarted(job.Token, err.Error())
	}
	r.Finished = dag.At(time.Now())
	job.hide(r.Outputs, r.NewState, r.Checkpoint)
	_ = a.log.Close() // it buffers nothing
	if r.Logged = a.log.Size(); r.Logged > 0 {
		_ = os.Chtimes(job.Log, time.Time{}, r.Finished.Time()) // the budget for logs goes by this time
	}
	if err == nil {
		return r
	}
	r.State, r.Reason, r.NewState = dag.Failed, oneLine(err.Error()), nil
	if e, ok := errors.AsType[*ending](err); ok {
		r.State = e.state
	}
	r.Excerpt = tasklog.Excerpt(job.Log, dag.ExcerptBytes)
	return r
}

// execute fills in what the type of task has to tell, and returns why it failed.
func (a *attempt) execute(r *dag.Result) (err error) {
	// A driver's bug must not cost every other task of the keeper.
	defer func() {
		if p := recover(); p != nil {
			r.InDoubt = a.entry.Committing
			err = fmt.Errorf("sched failed while running the task: %v", p)
		}
	}()
	switch task := &a.job.Task; {
	case task.Shell != nil:
		return a.shell.run(a, r)
	case task.HTTP != nil:
		return a.request(r)
	case task.SQL != nil:
		return a.query(r)
	case task.Docker != nil:
		return a.contain(r)
	case task.Func != nil:
		return a.call(r)
	default:
		return fmt.Errorf("the task keeper cannot run a task of type %s", task.Type())
	}
}

// startClock returns the function that stops it.
func (a *attempt) startClock() func() {
	limit, byRun := a.job.Task.Timeout, false
	if a.job.Limit != 0 && (limit == 0 || a.job.Limit < limit) {
		limit, byRun = a.job.Limit, true
	}
	if limit == 0 {
		return func() {}
	}
	timer := time.AfterFunc(limit, func() {
		if byRun {
			a.end(dag.Timeout, "the run timed out")
		} else {
			a.end(dag.Timeout, "timed out after "+schedule.FormatDuration(limit))
		}
	})
	return func() { timer.Stop() }
}

func (a *attempt) note(format string, args ...any) {
	_, _ = logStream{a.log, tasklog.Note}.Write(fmt.Appendf(nil, format+"\n", args...))
}

// noteEnd says why a command was ended, and whether that took SIGKILL.
func (a *attempt) noteEnd(why error, killed bool) {
	if grace := a.job.Task.KillGrace; killed && grace > 0 {
		a.note("%v; killed, since it was still running %s after SIGTERM", why, schedule.FormatDuration(grace))
	} else {
		a.note("%v", why)
	}
}

// gather reads the three files of a command that ran, and returns the first of
// its error and theirs.
func (a *attempt) gather(files taskFiles, r *dag.Result, err error) error {
	if r.ExitCode == nil {
		return err
	}
	var faults [3]error
	r.Outputs, faults[0] = files.read(outputFile)
	r.NewState, faults[1] = files.read(stateFile)
	r.Checkpoint, faults[2] = files.read(checkpointFile)
	for _, fault := range faults {
		if fault != nil {
			a.note("%v", fault)
			err = cmp.Or(err, fault)
		}
	}
	return err
}

// logStream never fails: a full disk costs output, which the log marks as a
// cut, and not the task.
type logStream struct {
	log    *tasklog.Writer
	stream tasklog.Stream
}

func (s logStream) Write(p []byte) (int, error) {
	_ = s.log.Write(s.stream, time.Now(), p)
	return len(p), nil
}

// setupError is the keeper's own failure to prepare for a task.
type setupError struct{ cause error }

func (e setupError) Error() string { return "the task could not be started: " + e.cause.Error() }

// passing reports whether the machine is only short of something, which should
// cost the task no attempt.
func (e setupError) passing() bool {
	errno, _ := errors.AsType[syscall.Errno](e.cause)
	switch errno {
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN, syscall.ENOMEM:
		return true
	}
	return errors.Is(e.cause, engine.ErrAbsent)
}

func oneLine(s string) string {
	s = strings.Join(strings.FieldsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	if len(s) > maxReason {
		s = s[:maxReason] + "…"
	}
	return strings.ToValidUTF8(s, "")
}
