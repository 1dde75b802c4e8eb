package raftstore

import "testing"

// inStep is a group of three whose followers have answered for the whole log.
func inStep(t *testing.T) (g *group, term *Term, last uint64) {
	g = newGroup(t, Member{ID: "b", Voter: true}, Member{ID: "c", Voter: true})
	last, term = g.write(0, 1), g.term()
	g.eventually("all have the log", func() bool {
		for _, p := range term.Progress() {
			if p.Lag > 0 {
				return false
			}
		}
		return true
	})
	return g, term, last
}

func TestFollowersWriteBesideTheLeaderAndCommitAfterIt(t *testing.T) {
	g, term, last := inStep(t)
	term.store.disk.tailed.writing.Lock()
	done := make(chan error, 1)
	go func() {
		_, err := term.Propose(t.Context(), setPool(1))
		done <- err
	}()
	for id, s := range g.stores {
		g.eventually(id+" has the entry", func() bool { return s == term.store || s.raft.LastIndex() > last })
	}
	for id, s := range g.stores {
		if s.raft.CommitIndex() > last {
			t.Errorf("%s committed an entry that the leader had yet to write", id)
		}
	}
	term.store.disk.tailed.writing.Unlock()
	g.must(<-done)
	g.agree(last + 1)
}

func TestAnEntryThatOnlyFollowersCouldWriteLeavesOneLog(t *testing.T) {
	g, term, _ := inStep(t)
	g.must(term.store.disk.sectors.file.Close())
	if _, err := term.Propose(t.Context(), setPool(1)); err == nil {
		t.Fatal("a leader that cannot write has committed")
	}
	id := term.store.id
	_ = term.store.Close() // it closes that file again
	g.start(id)
	g.agree(g.write(2, 3))
}
