package raftstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"example.com/sched/raftstore/state"
)

// group is replicas in one process, joined by pipes that a test can cut.
type group struct {
	t      *testing.T
	dir    string
	stores map[string]*Store

	mu   sync.Mutex
	ends map[string]*end
	cut  map[string]bool
}

// end is the Network of one replica.
type end struct {
	group    *group
	id       string
	incoming chan net.Conn
	closed   chan struct{}
	once     sync.Once
	conns    []net.Conn
}

func (e *end) Accept() (net.Conn, error) {
	select {
	case conn := <-e.incoming:
		return conn, nil
	case <-e.closed:
		return nil, net.ErrClosed
	}
}

func (e *end) Dial(id string) (net.Conn, error) {
	g := e.group
	g.mu.Lock()
	defer g.mu.Unlock()
	other := g.ends[id]
	if other == nil || g.ends[e.id] != e || g.cut[id] || g.cut[e.id] {
		return nil, errors.New("unreachable")
	}
	near, far := net.Pipe()
	e.conns, other.conns = append(e.conns, near), append(other.conns, far)
	other.incoming <- far
	return near, nil
}

func (e *end) hangUp() {
	for _, conn := range e.conns {
		conn.Close()
	}
}

func (e *end) Close() error {
	e.once.Do(func() {
		e.group.mu.Lock()
		defer e.group.mu.Unlock()
		delete(e.group.ends, e.id)
		close(e.closed)
		e.hangUp()
	})
	return nil
}

// newGroup starts "a" as the leader, and seats the others.
func newGroup(t *testing.T, others ...Member) *group {
	t.Parallel()
	g := &group{t: t, dir: t.TempDir(), stores: map[string]*Store{}, ends: map[string]*end{}, cut: map[string]bool{}}
	t.Cleanup(func() {
		for id := range g.stores {
			g.stop(id)
		}
	})
	g.start("a")
	for _, m := range others {
		g.add(m)
	}
	return g
}

func (g *group) add(m Member) {
	g.start(m.ID)
	g.must(g.term().Seat(g.t.Context(), m))
}

func (g *group) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *group) start(id string) *Store {
	e := &end{group: g, id: id, incoming: make(chan net.Conn, 64), closed: make(chan struct{})}
	g.mu.Lock()
	g.ends[id] = e
	g.mu.Unlock()
	s, err := Open(Config{Dir: filepath.Join(g.dir, id), ID: id, Found: id == "a", Network: e, Logger: slog.New(slog.DiscardHandler), SnapshotEvery: 40})
	g.must(err)
	s.disk.inUse.Store(true) // no agent registers here to bring in the format
	g.stores[id] = s
	return s
}

func (g *group) stop(id string) {
	g.must(g.stores[id].Close())
	delete(g.stores, id)
}

func (g *group) isolate(id string, cut bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cut[id] = cut
	g.ends[id].hangUp()
}

func (g *group) eventually(what string, holds func() bool) {
	g.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			g.t.Fatal("timed out waiting until", what)
		}
	}
}

func (g *group) term() (term *Term) {
	g.t.Helper()
	g.eventually("there is a leader", func() bool {
		for _, s := range g.stores {
			if term = s.Term(); term != nil {
				return true
			}
		}
		return false
	})
	return term
}

func setPool(n int) state.Command {
	return state.Command{SetPool: &state.SetPool{Name: fmt.Sprint("pool", n), Slots: 2}}
}

// write commits commands that each leave a trace, whoever leads.
func (g *group) write(from, count int) (last uint64) {
	for n := from; n < from+count; n++ {
		g.eventually("a write commits", func() bool {
			reply, err := g.term().Propose(g.t.Context(), setPool(n))
			last = reply.Index
			return err == nil
		})
	}
	return last
}

// awaitCutPast waits until the log of "a" starts after an index.
func (g *group) awaitCutPast(index uint64) {
	g.t.Helper()
	g.eventually("the log is cut", func() bool {
		first, _ := g.stores["a"].disk.FirstIndex()
		return first > index
	})
}

func (g *group) digest(id string) string {
	digest, err := g.stores[id].Machine().Digest()
	g.must(err)
	return digest
}

func (g *group) agree(index uint64) {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), 30*time.Second)
	defer cancel()
	digests := map[string]bool{}
	for id, s := range g.stores {
		g.must(s.Machine().WaitIndex(ctx, index))
		digests[g.digest(id)] = true
	}
	if len(digests) != 1 {
		g.t.Fatalf("the replicas hold %d different states", len(digests))
	}
}
