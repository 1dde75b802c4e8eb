package proc

import (
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// legacy is what a child inherits beyond its Command. This process takes it on
// for the length of the fork: set on the child afterwards, it would miss what
// the child had already started.
type legacy struct {
	locks           unix.Rlimit
	score           int // the descriptor of oom_score_adj, or -1
	ownScore, raise []byte
}

func newLegacy() legacy {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	const path = "/proc/self/oom_score_adj"
	var l legacy
	_ = unix.Getrlimit(unix.RLIMIT_LOCKS, &l.locks)
	l.ownScore, _ = os.ReadFile(path)
	own, _ := strconv.Atoi(strings.TrimSpace(string(l.ownScore)))
	l.raise = strconv.AppendInt(nil, int64(min(1000, max(own, 0)+TaskOOMScore)), 10)
	l.score, _ = unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	return l
}

// fork carries the mark in RLIMIT_LOCKS, which Linux hands down and lets others
// read, but does not enforce.
func (l *legacy) fork(c *Command, descriptors []uintptr) (int, error) {
	_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(c.Mark), Max: l.locks.Max})
	_, _ = unix.Write(l.score, l.raise)
	pid, err := syscall.ForkExec(c.Path, c.Args, &syscall.ProcAttr{
		Dir: c.Dir, Env: c.Env, Files: descriptors,
		// A script must not go on to its next step with nobody to hold its lease.
		Sys: &syscall.SysProcAttr{Setsid: true, Credential: c.User, Pdeathsig: syscall.SIGKILL},
	})
	_, _ = unix.Write(l.score, l.ownScore)
	_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &l.locks)
	return pid, err
}

// pipe returns a pipe whose ends are closed on exec, and whose reads do not block.
func pipe() (r, w int, err error) {
	var fds [2]int
	if err = unix.Pipe2(fds[:], unix.O_CLOEXEC); err == nil {
		_, _ = unix.FcntlInt(uintptr(fds[0]), unix.F_SETFL, unix.O_NONBLOCK)
	}
	return fds[0], fds[1], err
}

// Untouched reports whether the path is an empty file of mode 0600 that no
// process has open for writing, which is when the kernel grants a read lease.
func Untouched(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		return false
	}
	var info unix.Stat_t
	return unix.Fstat(fd, &info) == nil && info.Size == 0 && info.Nlink == 1 && info.Mode == unix.S_IFREG|0o600
}

// Widen lets a pipe hold size bytes, if the system allows.
func Widen(fd, size int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size) }
