// Package raftstore keeps the replicated log, and the state that follows from it.
package raftstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"example.com/sched/raftstore/state"
)

// Patience is how long followers wait for a silent leader, and a leader for a
// silent majority. An election follows at once, so it sets the time of a
// failover; a busy machine may stall for nearly as long and cause none.
const Patience = 700 * time.Millisecond

const defaultSnapshotEvery = 16384

// Config describes one replica.
type Config struct {
	Dir string
	ID  string
	// Found starts a group of one if Dir holds no log. Without it, an empty
	// replica waits to be added by a leader.
	Found     bool
	Ephemeral bool // nothing is synced
	Network   Network
	Logger    *slog.Logger
	// SnapshotEvery is the number of entries between snapshots; 0 is the default.
	SnapshotEvery uint64
}

// Store is one replica.
type Store struct {
	id        string
	logger    *slog.Logger
	raft      *raft.Raft
	disk      *disk
	snapshots *snapshots
	fsm       *fsm
	transport *transport
	proposals chan *proposal

	ctx     context.Context // ends with Close or a failure
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	pending sync.RWMutex // read-locked for each future that Raft has yet to answer

	changed Signal
	noting  sync.Mutex // orders the changes of reign
	reign   atomic.Pointer[Reign]
	term    atomic.Pointer[Term]
}

// ErrClosed is the answer of a store that has been closed.
var ErrClosed = errors.New("the agent is stopping")

// Open starts a replica. Its state is as recent as the folder alone can prove.
func Open(c Config) (_ *Store, err error) {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, err
	}
	s := &Store{id: c.ID, logger: c.Logger, proposals: make(chan *proposal, mostBatched)}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.reign.Store(newReign("", ""))
	conf := raftConfig(c)
	s.transport = newTransport(s, c.Network, conf.Logger)
	defer func() {
		if err != nil {
			s.stop(ErrClosed)
			err = errors.Join(err, s.release())
		}
	}()
	if err := checkFolder(c.Dir); err != nil {
		return nil, err
	}
	if s.disk, err = openDisk(s.ctx, c); err != nil {
		return nil, err
	}
	if s.snapshots, err = openSnapshots(c.Dir, conf.Logger); err != nil {
		return nil, err
	}
	machine, err := state.Open(filepath.Join(c.Dir, "state.db"))
	if err != nil {
		return nil, err
	}
	s.fsm = &fsm{store: s, machine: machine, every: conf.SnapshotThreshold}
	machine.RebuildWith(s.mend)
	if err := s.fsm.rebuild(s.snapshots); err != nil {
		return nil, fmt.Errorf("cannot rebuild the state from %s: %w", c.Dir, err)
	}
	if c.Found {
		alone := raft.Configuration{Servers: []raft.Server{{ID: conf.LocalID, Address: raft.ServerAddress(c.ID)}}}
		if err := raft.BootstrapCluster(conf, s.disk, firstTerm{s.disk}, s.snapshots, s.transport, alone); err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return nil, err
		}
	}
	recent, _ := raft.NewLogCache(256, s.disk) // fails only for a size below 1
	err = safely(s.disk.path, func() error {   // Raft panics at an entry that it cannot read
		s.raft, err = raft.NewRaft(conf, s.fsm, sendingLog{recent, s.transport}, s.disk, s.snapshots, s.transport)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.disk.running.Store(s)
	s.raft.RegisterObserver(raft.NewObserver(nil, false, s.observe))
	s.noteLeader()
	s.transport.start()
	go s.commitBatches() // not among the workers: Raft may leave it waiting, as Close says
	s.workers.Go(s.lead)
	s.workers.Go(s.watchLeader)
	s.workers.Go(s.fsm.takeSnapshots)
	s.workers.Go(s.transport.beatOnDemand)
	s.workers.Go(s.transport.relay)
	s.checkLeaderNow()
	return s, nil
}

func raftConfig(c Config) *raft.Config {
	conf := raft.DefaultConfig()
	conf.LocalID = raft.ServerID(c.ID)
	conf.HeartbeatTimeout, conf.LeaderLeaseTimeout = Patience, Patience
	conf.ElectionTimeout = Patience + time.Millisecond // room for checkLeaderNow
	conf.CommitTimeout = 250 * time.Millisecond        // heartbeats carry the commit index
	conf.BatchApplyCh, conf.MaxAppendEntries = true, mostBatched
	conf.ShutdownOnRemove = false
	conf.NoSnapshotRestoreOnStart = true
	conf.NoLegacyTelemetry = true
	conf.SnapshotInterval = 24 * time.Hour // the fsm asks when one is due
	conf.SnapshotThreshold = cmp.Or(c.SnapshotEvery, defaultSnapshotEvery)
	conf.TrailingLogs = conf.SnapshotThreshold / 4
	conf.Logger = hclog.NewNullLogger()
	if c.Logger.Enabled(context.Background(), slog.LevelDebug) {
		conf.Logger = hclog.FromStandardLogger(slog.NewLogLogger(c.Logger.Handler(), slog.LevelDebug), &hclog.LoggerOptions{Name: "raft", Level: hclog.Info})
	}
	return conf
}

// Machine is the state of this replica.
func (s *Store) Machine() *state.Machine { return s.fsm.machine }

// Context ends when the replica stops following the log; its cause says why.
func (s *Store) Context() context.Context { return s.ctx }

// Changed is closed at the next change of leader, of Term or of the members.
func (s *Store) Changed() <-chan struct{} { return s.changed.Next() }

// Trouble says why the log cannot be written, or is nil.
func (s *Store) Trouble() error { return s.disk.trouble() }

// Close stops the replica without handing over; see Term.HandOver.
func (s *Store) Close() error {
	s.stop(ErrClosed)
	_ = s.transport.Close()
	// Raft leaves futures unanswered if it stops with some in its queues. Without
	// a network they end by themselves, within Patience.
	settled := make(chan struct{})
	go func() {
		s.pending.Lock()
		defer s.pending.Unlock()
		close(settled)
	}()
	select {
	case <-settled:
	case <-time.After(3 * Patience):
	}
	err := s.raft.Shutdown().Error()
	s.workers.Wait()
	s.reign.Load().end()
	s.changed.Raise()
	return errors.Join(err, s.release())
}

func (s *Store) release() error {
	err := s.transport.Close()
	if s.fsm != nil {
		err = errors.Join(err, s.fsm.machine.Close())
	}
	if s.disk != nil {
		err = errors.Join(err, s.disk.Close())
	}
	return err
}

// await waits for a future of Raft, which cannot be cancelled itself.
func await[F raft.Future](ctx context.Context, s *Store, begin func() F) (F, error) {
	var none F
	if s.ctx.Err() != nil || !s.pending.TryRLock() {
		return none, context.Cause(s.ctx)
	}
	done := make(chan F, 1)
	go func() {
		defer s.pending.RUnlock()
		future := begin()
		_ = future.Error()
		done <- future
	}()
	select {
	case future := <-done:
		return future, future.Error()
	case <-ctx.Done():
		return none, ctx.Err()
	case <-s.ctx.Done():
		return none, context.Cause(s.ctx)
	}
}

// Signal wakes all who wait for the next change. The zero value is ready.
type Signal struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// Next is closed at the next Raise.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

// Raise wakes all who wait.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}

func nudge(wanted chan<- struct{}) {
	select {
	case wanted <- struct{}{}:
	default:
	}
}
