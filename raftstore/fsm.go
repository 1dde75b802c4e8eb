package raftstore

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"example.com/sched/raftstore/state"
)

// snapshotBytes of commands call for a snapshot, however few they are.
const snapshotBytes = 64 << 20

// replayTime of applying commands calls for one however large the state is, which
// bounds the start after an unclean stop.
const replayTime = 3 * time.Second

// What failed for lack of room is tried again after these pauses.
const (
	restoreRetry  = 5 * time.Second
	snapshotRetry = time.Minute
)

// stamp travels beside each command.
type stamp struct {
	// term is the one that the command was proposed for. In any other it is
	// void, so that nothing decided under one leadership acts under the next.
	term uint64
	// committed is how far the log was known to be committed.
	committed uint64
}

func (s stamp) encode() []byte {
	return binary.AppendUvarint(binary.AppendUvarint(nil, s.term), s.committed)
}

func stampOf(entry *raft.Log) (s stamp) {
	var n int
	if s.term, n = binary.Uvarint(entry.Extensions); n > 0 {
		s.committed, _ = binary.Uvarint(entry.Extensions[n:])
	}
	return s
}

// fsm feeds the state machine from the log.
type fsm struct {
	store   *Store
	machine *state.Machine
	broken  error
	taken   *snapshot // the latest, if any

	every          uint64
	entries, bytes uint64        // since the last snapshot
	spent          time.Duration // in applying those
	size           atomic.Uint64 // of the last snapshot
	// trailing is how many entries the next snapshot leaves for replicas that lag.
	// It is few if they are costly, since the snapshot is then the shorter way.
	trailing atomic.Uint64
}

type outcome struct {
	reply state.Reply
	err   error
}

func (f *fsm) Apply(entry *raft.Log) any { return f.ApplyBatch([]*raft.Log{entry})[0] }

func (f *fsm) ApplyBatch(entries []*raft.Log) []any {
	outcomes, began := make([]any, len(entries)), time.Now()
	for i, entry := range entries {
		outcomes[i] = f.apply(entry)
		f.entries++
	}
	f.machine.Publish()
	f.followFormat()
	f.spent += time.Since(began)
	// A large state waits for more commands, which keeps the cost of snapshots
	// in proportion to the writes.
	if (f.entries >= f.every || f.bytes >= snapshotBytes) && f.bytes >= f.size.Load()/32 || f.spent >= replayTime {
		f.trailing.Store(min(f.entries, f.every/4))
		f.entries, f.bytes, f.spent = 0, 0, 0
		nudge(f.store.snapshots.due)
	}
	return outcomes
}

func (f *fsm) followFormat() {
	if inUse := &f.store.disk.inUse; !inUse.Load() {
		_ = f.machine.View(func(r *state.Reader) error { // a broken machine has stopped the replica
			inUse.CompareAndSwap(false, r.Format() >= state.FormatTail)
			return nil
		})
	}
}

func (f *fsm) apply(entry *raft.Log) outcome {
	switch {
	case f.broken != nil:
		return outcome{err: f.broken}
	case entry.Type != raft.LogCommand:
		f.store.changed.Raise()
		return outcome{}
	case stampOf(entry).term != entry.Term:
		return outcome{err: ErrNotLeader}
	}
	command, err := unpack(entry.Data)
	if err != nil {
		f.fail(fmt.Errorf("log entry %d is damaged: %w", entry.Index, err))
		return outcome{err: f.broken}
	}
	f.bytes += uint64(len(command))
	reply, err := f.machine.Apply(entry.Index, command)
	if err != nil {
		f.fail(err)
	}
	return outcome{reply, err}
}

func (f *fsm) fail(err error) {
	f.broken = err
	f.store.stop(err)
}

func (f *fsm) Restore(source io.ReadCloser) error {
	f.taken.abandon()
	err := f.machine.Restore(source)
	for errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		_ = f.store.disk.note(err)
		select {
		case <-time.After(restoreRetry):
			_, err = f.loadSnapshot(f.store.snapshots)
		case <-f.store.ctx.Done():
			err = ErrClosed
		}
	}
	if err != nil {
		f.fail(fmt.Errorf("cannot load the leader's snapshot: %w", err))
		return err
	}
	f.entries, f.bytes, f.spent = 0, 0, 0
	f.machine.Publish()
	f.store.changed.Raise()
	return nil
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if f.broken != nil {
		return nil, f.broken
	}
	taken, err := f.machine.Snapshot()
	if err != nil {
		return nil, err
	}
	f.taken = &snapshot{Snapshot: taken, fsm: f, release: sync.OnceFunc(taken.Release)}
	return f.taken, nil
}

type snapshot struct {
	*state.Snapshot
	fsm     *fsm
	claimed atomic.Bool // by Persist or by abandon
	release func()
}

var errOvertaken = errors.New("the leader's snapshot came first")

// abandon releases a snapshot that is yet to be written. Restoring waits for it,
// and Raft would write it only after a word from its main loop, which waits for the restoring.
func (s *snapshot) abandon() {
	if s != nil && !s.claimed.Swap(true) {
		s.release()
	}
}

func (s *snapshot) Release() { s.release() }

// Persist does not hold up a stop, since the log has all that the snapshot would.
func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	if s.claimed.Swap(true) {
		return errOvertaken
	}
	size, err := s.WriteForRestart(s.fsm.store.ctx, sink)
	if err == nil {
		s.fsm.size.Store(uint64(size))
	}
	return err
}

func (f *fsm) takeSnapshots() {
	s := f.store
	var again <-chan time.Time
	for {
		select {
		case <-s.snapshots.due:
		case <-again:
		case <-s.ctx.Done():
			return
		}
		conf := s.raft.ReloadableConfig()
		conf.TrailingLogs = cmp.Or(f.trailing.Load(), conf.TrailingLogs)
		_ = s.raft.ReloadConfig(conf) // any number is valid
		_, err := await(s.ctx, s, s.raft.Snapshot)
		if again = nil; err == nil || s.ctx.Err() != nil || errors.Is(err, raft.ErrNothingNewToSnapshot) || strings.Contains(err.Error(), errOvertaken.Error()) {
			continue
		}
		// A replica that is catching up has yet to apply the latest change of members.
		if again = time.After(snapshotRetry); !strings.Contains(err.Error(), "wait until the configuration entry") {
			s.logger.Warn("cannot take a snapshot, so the log grows; trying again in a minute", "error", err)
		}
	}
}
