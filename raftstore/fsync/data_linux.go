package fsync

import (
	"os"
	"syscall"
)

// Data syncs what a file holds, but not its times.
func Data(file *os.File) error {
	return os.NewSyscallError("fdatasync", syscall.Fdatasync(int(file.Fd())))
}
