package bench

import (
	"runtime"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notice and verdict are seccomp_notif and seccomp_notif_resp of seccomp_unotify(2).
type (
	notice struct {
		id uint64
		_  [72]byte
	}
	verdict struct {
		id    uint64
		_     [12]byte
		flags uint32
	}
)

// withSlowDisk holds up each sync of the processes that start starts. A seccomp
// filter does it, since a tracer would slow their forks too.
func withSlowDisk(b *testing.B, start func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // the filter stays with the thread, which ends with the goroutine
		listener, err := filterSyncs()
		if err != nil {
			b.Error("seccomp:", err)
			return
		}
		go delaySyncs(listener)
		start()
	}()
	if <-done; b.Failed() {
		b.FailNow()
	}
}

func filterSyncs() (listener uintptr, err error) {
	program := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the call
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_FSYNC, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return 0, errno
	}
	return listener, nil
}

// delaySyncs returns when the last process with the filter has ended.
func delaySyncs(listener uintptr) {
	defer unix.Close(int(listener))
	var held sync.WaitGroup
	defer held.Wait()
	for events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}; events[0].Revents&unix.POLLHUP == 0; {
		if _, err := unix.Poll(events, -1); err != nil || events[0].Revents&unix.POLLIN == 0 {
			continue
		}
		var call notice
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno != 0 {
			continue // a signal took the call back
		}
		held.Go(func() {
			nap(5 * time.Millisecond)
			goOn := verdict{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&goOn))) // the caller may be dead
		})
	}
}
