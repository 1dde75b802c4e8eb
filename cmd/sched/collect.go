package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// collectLate puts off the first collection of garbage until the heap has 64 MiB
// instead of 4. Most of what a command allocates is in use until it ends, so the
// collections on the way would cost a third of its time and free little.
func collectLate() {
	if os.Getenv("GOGC") == "" {
		runtime.AddCleanup(new([64]byte), func(usual int) { debug.SetGCPercent(usual) }, debug.SetGCPercent(1600))
	}
}
