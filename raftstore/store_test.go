package raftstore

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	"example.com/sched/raftstore/state"
)

var threeVoters = []Member{{"b", true}, {"c", true}}

func TestStateIsRebuiltFromSnapshotAndLog(t *testing.T) {
	g := newGroup(t)
	last := g.write(0, 100)
	g.awaitCutPast(1)
	before := g.digest("a")
	g.stop("a")
	// After an unclean stop the state file is not trusted.
	g.must(os.Remove(filepath.Join(g.dir, "a", "state.db")))
	g.start("a")
	g.agree(last)
	if g.digest("a") != before {
		t.Fatal("the rebuilt state differs")
	}
}

func TestLateJoinerCatchesUpFromASnapshot(t *testing.T) {
	g := newGroup(t)
	g.write(0, 100)
	g.awaitCutPast(1)
	g.add(Member{ID: "b"})
	g.agree(g.write(100, 5))
}

func TestTheLeadersSnapshotOvertakesOneThatIsBeingTaken(t *testing.T) {
	g := newGroup(t, Member{ID: "b"})
	b, behind := g.stores["b"], g.write(0, 5)
	g.agree(behind)
	g.isolate("b", true)
	g.write(5, 100)
	g.awaitCutPast(behind + 1)
	// The view holds b's own snapshot back until the leader's is there.
	g.must(b.Machine().View(func(*state.Reader) error {
		nudge(b.snapshots.due)
		g.isolate("b", false)
		g.eventually("b has the leader's snapshot", func() bool {
			kept, _ := b.snapshots.List()
			return len(kept) > 0
		})
		return nil
	}))
	g.eventually("b has loaded it", func() bool { return b.raft.AppliedIndex() > behind })
	g.agree(g.write(105, 5))
}

func TestReplicaWithoutAMajorityShowsWhatWasCommitted(t *testing.T) {
	g := newGroup(t, threeVoters...)
	known := g.write(0, 5)
	g.agree(g.write(5, 1))
	for _, id := range []string{"a", "b", "c"} {
		g.stop(id)
	}
	g.must(os.Remove(filepath.Join(g.dir, "b", "state.db")))
	if index := g.start("b").Machine().Index(); index < known {
		t.Fatalf("the state is at %d, and %d was known to be committed", index, known)
	}
}

func TestConcurrentCommandsEachGetTheirReply(t *testing.T) {
	g := newGroup(t)
	term := g.term()
	var indexes sync.Map
	var writers sync.WaitGroup
	for n := range 200 {
		writers.Go(func() {
			reply, err := term.Propose(t.Context(), setPool(n))
			if _, twice := indexes.LoadOrStore(reply.Index, n); err != nil || twice {
				t.Errorf("command %d: index %d, error %v", n, reply.Index, err)
			}
		})
	}
	writers.Wait()
}

func TestRefusalIsInReplyAndError(t *testing.T) {
	reply, err := newGroup(t).term().Propose(t.Context(), state.Command{Pause: &state.Pause{Workflow: "absent"}})
	if reply.Refusal == nil || !errors.Is(err, reply.Refusal) {
		t.Fatalf("reply %+v, error %v", reply, err)
	}
}

func TestNonVotersDoNotConfirmALeader(t *testing.T) {
	g := newGroup(t, append(threeVoters, Member{ID: "d"}, Member{ID: "e"})...)
	term := g.term()
	g.must(term.Confirm(t.Context()))
	for _, id := range term.store.Voters() {
		if id != term.store.id {
			g.isolate(id, true)
		}
	}
	if err := term.Confirm(t.Context()); !errors.Is(err, ErrNotLeader) {
		t.Fatalf("confirmed by non-voters alone: %v", err)
	}
}

func TestFailoverKeepsWritesAndNamesTheDeposed(t *testing.T) {
	g := newGroup(t, threeVoters...)
	g.agree(g.write(0, 3))
	old := g.term()
	g.isolate(old.store.id, true)
	if _, err := old.Propose(t.Context(), setPool(99)); !errors.Is(err, ErrInDoubt) && !errors.Is(err, ErrNotLeader) {
		t.Fatalf("a write without a majority gave %v", err)
	}
	<-old.Context.Done()
	if deposed := g.term().Deposed; deposed != old.store.id {
		t.Fatalf("deposed is %q", deposed)
	}
	last := g.write(3, 3)
	g.isolate(old.store.id, false)
	g.agree(last)
}

func TestEndedTermCommitsNothingInTheNext(t *testing.T) {
	g := newGroup(t, threeVoters...)
	g.agree(g.write(0, 1))
	first := g.term()
	g.must(first.HandOver(t.Context()))
	second := g.term()
	if second.store == first.store || second.Deposed != "" {
		t.Fatalf("after a hand-over %s leads, and %q was deposed", second.store.id, second.Deposed)
	}
	g.eventually("the first leader leads again", func() bool { return second.HandOver(t.Context(), first.store.id) == nil })
	before := g.term().store.Machine().Index()
	if _, err := first.Propose(t.Context(), setPool(1)); !errors.Is(err, ErrNotLeader) || first.store.Machine().Index() != before {
		t.Fatalf("the ended term wrote: %v", err)
	}
}

func TestUnknownFormatStopsTheReplica(t *testing.T) {
	g := newGroup(t)
	term := g.term()
	newer := setPool(0)
	newer.Format = state.Format + 1
	s := term.store
	s.raft.ApplyLog(raft.Log{Data: state.Encode(&newer), Extensions: stamp{term: term.number}.encode()}, 0)
	<-s.Context().Done()
	delete(g.stores, "a")
	if err := s.Close(); err == nil || !strings.Contains(err.Error(), "upgrade this agent") {
		t.Fatalf("got %v", err)
	}
}

func openAlone(b *testing.B, dir string) (*Store, *Term) {
	s, err := Open(Config{Dir: dir, ID: "a", Found: true, Network: &end{group: &group{}, closed: make(chan struct{})}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		b.Fatal(err)
	}
	s.disk.inUse.Store(true)
	for {
		changed := s.Changed()
		if term := s.Term(); term != nil {
			return s, term
		}
		<-changed
	}
}

func BenchmarkStartAndStop(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		s, _ := openAlone(b, dir)
		s.Close()
	}
}

func BenchmarkCommit(b *testing.B) {
	for name, writers := range map[string]int{"alone": 1, "64 at once": 64} {
		b.Run(name, func(b *testing.B) {
			s, term := openAlone(b, b.TempDir())
			defer s.Close()
			b.ResetTimer()
			var group sync.WaitGroup
			for range writers {
				group.Go(func() {
					for range b.N/writers + 1 {
						if _, err := term.Propose(b.Context(), setPool(0)); err != nil {
							b.Error(err)
						}
					}
				})
			}
			group.Wait()
		})
	}
}
