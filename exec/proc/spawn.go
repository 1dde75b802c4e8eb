// Package proc starts the processes of tasks, finds all their descendants, and
// ends them. It holds all that differs between Linux and macOS.
package proc

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Command is a program to start.
type Command struct {
	Path  string
	Args  []string
	Env   []string
	Dir   string
	Stdin *os.File
	// Mark is inherited by every descendant; see Tree.
	Mark Mark
	// User, if set, is who the program runs as, from before it enters Dir.
	User *syscall.Credential

	extra []*os.File // descriptors from 3 on, which Start closes
}

// TaskOOMScore makes a task the kernel's choice before any process that holds
// less than this many thousandths of the memory.
const TaskOOMScore = 800

func (c *Command) descriptors(stdout, stderr int) []uintptr {
	all := []uintptr{c.Stdin.Fd(), uintptr(stdout), uintptr(stderr)}
	for _, f := range c.extra {
		all = append(all, f.Fd())
	}
	return all
}

// Process is a started command, the leader of a session of its own.
type Process struct {
	Tree Tree
	// Exited yields the leader's status, once.
	Exited <-chan syscall.WaitStatus
	// Output is the ends of its stdout and stderr, for the caller to close. Their
	// reads do not block.
	Output [2]int
}

// Spawner starts commands and reaps every child of this process, orphans of
// its descendants included, on one thread. A process has at most one, which
// lasts as long as it does, and starts children in no other way.
type Spawner struct {
	// forking is held over a fork, because the child takes its mark from a
	// setting of the whole process. The ends of pipes that it writes to exist here
	// only meanwhile, so no other child has a copy that would keep them open.
	forking sync.Mutex
	legacy  legacy

	mu       sync.Mutex
	children map[int]chan<- syscall.WaitStatus
	born     chan struct{}
}

// NewSpawner also sheds what this process inherited and its children must not:
// open descriptors and ignored signals.
func NewSpawner() *Spawner {
	closeInherited()
	// A signal that is caught here has its default disposition in a child.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGCONT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	s := &Spawner{legacy: newLegacy(), children: map[int]chan<- syscall.WaitStatus{}, born: make(chan struct{}, 1)}
	go s.reap()
	return s
}

// closeInherited tells inherited descriptors by the flag that all of Go's have.
func closeInherited() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, e := range entries {
		fd, err := strconv.Atoi(e.Name())
		if err != nil || fd <= 2 {
			continue
		}
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

// Start starts the command, unless ctx ends while it waits its turn. The error
// is the context's cause or the system's, unwrapped.
func (s *Spawner) Start(ctx context.Context, c *Command) (Process, error) {
	for _, f := range c.extra {
		defer f.Close()
	}
	exited := make(chan syscall.WaitStatus, 1)
	s.forking.Lock()
	defer s.forking.Unlock()
	if err := context.Cause(ctx); err != nil {
		return Process{}, err
	}
	pid, output, err := s.fork(c)
	if err != nil {
		return Process{}, err
	}
	s.mu.Lock()
	s.children[pid] = exited
	s.mu.Unlock()
	select {
	case s.born <- struct{}{}:
	default:
	}
	return Process{Tree{Mark: c.Mark, Leader: ID{pid, Uptime()}}, exited, output}, nil
}

func (s *Spawner) fork(c *Command) (pid int, output [2]int, err error) {
	var ends [2]int
	for i := range ends {
		if output[i], ends[i], err = pipe(); err != nil {
			return 0, output, err
		}
		defer func() {
			if _ = unix.Close(ends[i]); err != nil {
				_ = unix.Close(output[i])
			}
		}()
		if c.User != nil {
			_ = unix.Fchown(ends[i], int(c.User.Uid), -1) // or it could not open /dev/stderr
		}
	}
	pid, err = s.legacy.fork(c, c.descriptors(ends[0], ends[1]))
	return pid, output, err
}

func (s *Spawner) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			<-s.born
		case err == nil && !s.deliver(pid, status):
			// An orphan, or a child that ended before Start could note it.
			s.forking.Lock()
			s.deliver(pid, status)
			s.forking.Unlock()
		}
	}
}

func (s *Spawner) deliver(pid int, status syscall.WaitStatus) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	exited, ok := s.children[pid]
	if ok {
		delete(s.children, pid)
		exited <- status
	}
	return ok
}
