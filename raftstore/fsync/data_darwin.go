package fsync

import "os"

// Data syncs what a file holds.
func Data(file *os.File) error { return file.Sync() }
