package proc

import (
	"slices"
	"strconv"
	"syscall"
)

// markVariable carries the mark, since macOS shows no limits of other processes.
const markVariable = "SCHED_MARK="

// legacy is what a child inherits beyond its Command.
type legacy struct{}

func newLegacy() legacy { return legacy{} }

func (*legacy) fork(c *Command, descriptors []uintptr) (int, error) {
	return syscall.ForkExec(c.Path, c.Args, &syscall.ProcAttr{
		Dir: c.Dir, Files: descriptors,
		Env: append(slices.Clip(c.Env), markVariable+strconv.FormatUint(uint64(c.Mark), 10)),
		Sys: &syscall.SysProcAttr{Setsid: true, Credential: c.User},
	})
}

// pipe returns a pipe whose ends are closed on exec, and whose reads do not block.
func pipe() (r, w int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var fds [2]int
	if err = syscall.Pipe(fds[:]); err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
		_ = syscall.SetNonblock(fds[0], true)
	}
	return fds[0], fds[1], err
}

// Untouched is false: macOS does not tell cheaply who has a file open.
func Untouched(string) bool { return false }

// Widen does nothing: macOS sizes its pipes by itself.
func Widen(_, _ int) {}
