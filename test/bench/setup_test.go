package bench

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/sched/test/harness"
)

// setup is the machines of a benchmark.
type setup struct {
	name   string
	agents int
	// slow adds 5 ms to each sync, and 1 ms to a round trip between agents.
	slow bool
}

var (
	one       = setup{"one", 1, false}
	three     = setup{"three", 3, false}
	slowOne   = setup{"one-slow", 1, true}
	slowThree = setup{"three-slow", 3, true}
)

func on(b *testing.B, bench func(*testing.B, setup), setups ...setup) {
	for _, s := range setups {
		b.Run(s.name, func(b *testing.B) { bench(b, s) })
	}
}

// launch calls start, which starts a scheduler.
func (s setup) launch(b *testing.B, start func()) {
	if s.slow {
		withSlowDisk(b, start)
	} else {
		start()
	}
}

// start returns the first of the agents, which leads.
func (s setup) start(b *testing.B, flags ...string) *harness.Agent {
	var agents []*harness.Agent
	for i := range s.agents {
		a := harness.New(b, string(rune('a'+i)), flags...)
		if s.agents > 1 {
			listen := freeAddress(b)
			advertise := listen
			if s.slow {
				advertise = relay(b, listen)
			}
			a.Flags = append(a.Flags, "--listen", listen, "--advertise", advertise)
		}
		if i > 0 {
			a.Work, a.Flags = agents[0].Work, append(a.Flags, "--join", agents[0].Sched("token"))
		}
		s.launch(b, a.Start)
		agents = append(agents, a)
	}
	harness.Settle(b, agents)
	return agents[0]
}

func listen(b *testing.B) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	return listener
}

func freeAddress(b *testing.B) string {
	listener := listen(b)
	defer listener.Close()
	return listener.Addr().String()
}

// relay returns an address that leads to target, half a millisecond away.
func relay(b *testing.B, target string) string {
	listener := listen(b)
	var copies sync.WaitGroup
	b.Cleanup(func() { listener.Close(); copies.Wait() })
	copies.Go(func() {
		for from, err := listener.Accept(); err == nil; from, err = listener.Accept() {
			to, err := net.Dial("tcp", target)
			if err != nil {
				from.Close()
				continue
			}
			hangUp := func() { from.Close(); to.Close() }
			context.AfterFunc(b.Context(), hangUp)
			for _, ends := range [][2]net.Conn{{from, to}, {to, from}} {
				copies.Go(func() {
					_, _ = io.Copy(delayed{ends[0]}, ends[1]) // either side may hang up
					hangUp()
				})
			}
		}
	})
	return listener.Addr().String()
}

type delayed struct{ io.Writer }

func (d delayed) Write(p []byte) (int, error) {
	nap(500 * time.Microsecond)
	return d.Writer.Write(p)
}

// nap is more exact than Go's timers, which wait in whole milliseconds.
func nap(d time.Duration) {
	for end := time.Now().Add(d); d > 0; d = time.Until(end) {
		left := unix.NsecToTimeval(int64(d))
		_, _ = unix.Select(0, nil, nil, nil, &left) // if interrupted, it only returns early
	}
}
