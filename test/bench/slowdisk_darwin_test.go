package bench

import "testing"

func withSlowDisk(b *testing.B, _ func()) { b.Skip("slowing a disk needs Linux") }
