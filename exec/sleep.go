package exec

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// timerSlack is how late Go's timers may ring: they wait in whole milliseconds.
const timerSlack = 1500 * time.Microsecond

// napping keeps attempts that wait for one instant from holding a thread each.
var napping sync.Mutex

// sleepUntil returns at an instant, within microseconds, or when ctx ends.
func sleepUntil(ctx context.Context, at Uptime) {
	if at == 0 {
		return
	}
	select {
	case <-time.After(time.Duration(at-Now()) - timerSlack):
	case <-ctx.Done():
		return
	}
	napping.Lock()
	defer napping.Unlock()
	for left := at - Now(); left > 0; left = at - Now() {
		nap := unix.NsecToTimeval(int64(left))
		_, _ = unix.Select(0, nil, nil, nil, &nap) // if interrupted, it only returns early
	}
}
