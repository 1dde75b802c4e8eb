package raftstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"example.com/sched/raftstore/fsync"
)

const logName = "log.db"

// disk is the log. It outlasts a disk that is full for a while, and gives
// out nothing that fails its checksum.
type disk struct {
	*tailed
	ctx     context.Context
	logger  *slog.Logger
	failure atomic.Pointer[error]
	writing atomic.Pointer[time.Time] // since when, or nil
	// running is set once Raft runs, which cannot be told of damage.
	running atomic.Pointer[Store]
}

func openDisk(ctx context.Context, c Config) (*disk, error) {
	d, path := &disk{ctx: ctx, logger: c.Logger}, filepath.Join(c.Dir, logName)
	_, err := os.Stat(path)
	if err == nil {
		err = inspect(path)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = createLog(path, c.Ephemeral)
	}
	if err == nil {
		d.tailed, err = openTailed(path, c.Ephemeral)
	}
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("another process holds %s", path)
	case isDamage(err):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	if !c.Ephemeral {
		// A synced file is still lost with its name.
		parent := filepath.Dir(c.Dir)
		if err := errors.Join(fsync.Folder(c.Dir), fsync.Folder(parent), fsync.Folder(filepath.Dir(parent))); err != nil {
			return nil, errors.Join(err, d.Close())
		}
	}
	return d, nil
}

func openLog(path string, ephemeral bool) (log *raftboltdb.BoltStore, err error) {
	err = safely(path, func() error {
		log, err = raftboltdb.New(raftboltdb.Options{
			Path: path, NoSync: ephemeral, MsgpackUseNewTimeFormat: true,
			BoltOptions: &bbolt.Options{
				Timeout: time.Second, InitialMmapSize: 64 << 20, NoGrowSync: ephemeral,
				NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, NoStatistics: true,
			},
		})
		return err
	})
	return log, err
}

// createLog names the file only once it is whole, so that one which is not is damaged.
func createLog(path string, ephemeral bool) error {
	if ephemeral {
		return nil
	}
	draft := path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	empty, err := bbolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	if err := empty.Close(); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func (d *disk) trouble() error {
	if failure := d.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// note logs the start and the end of a run of failed writes.
func (d *disk) note(err error) error {
	if err == nil {
		if d.failure.Swap(nil) != nil {
			d.logger.Info("the log can be written again")
		}
		return nil
	}
	failure := fmt.Errorf("the agent cannot write its log (%w); it goes on once the disk has room", err)
	if d.failure.Swap(&failure) == nil {
		d.logger.Error(failure.Error())
	}
	return err
}

// write stops the replica if it meets damage, since no later write would do better.
func (d *disk) write(do func() error) error {
	err := safely(d.path, do)
	if !isDamage(err) {
		return d.note(err)
	}
	if s := d.running.Load(); s != nil {
		s.stop(err)
	}
	return err
}

func (d *disk) StoreLog(entry *raft.Log) error { return d.StoreLogs([]*raft.Log{entry}) }

func (d *disk) StoreLogs(entries []*raft.Log) error {
	sealed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		sealed[i] = sealEntry(*entry)
	}
	d.writing.Store(new(time.Now()))
	defer d.writing.Store(nil)
	return d.write(func() error { return d.tailed.StoreLogs(sealed) })
}

// hangs reports whether a write has lasted for longer than a working disk needs.
func (d *disk) hangs() bool {
	since := d.writing.Load()
	return since != nil && time.Since(*since) > longestBusy
}

// entry is GetLog for callers that can deal with damage.
func (d *disk) entry(index uint64, entry *raft.Log) error {
	err := safely(d.path, func() error { return d.tailed.GetLog(index, entry) })
	if errors.Is(err, raft.ErrLogNotFound) || errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return err
	}
	if err != nil || !unsealEntry(index, entry) {
		return damaged(d.path, "entry %d fails its checksum", index)
	}
	return nil
}

// GetLog does not return from damage that matters, since Raft would panic.
func (d *disk) GetLog(index uint64, entry *raft.Log) error {
	err, s := d.entry(index, entry), d.running.Load()
	if s == nil || !isDamage(err) {
		return err
	}
	if kept, _ := s.snapshots.List(); len(kept) > 0 && index <= kept[0].Index {
		return raft.ErrLogNotFound // whoever lacks it gets the snapshot
	}
	s.stop(err)
	runtime.Goexit()
	return err
}

// compactionStep is how many entries are dropped while new ones have to wait.
const compactionStep = 1024

// DeleteRange drops the start of the log in steps. Any other range goes at once,
// or a crash could leave a hole.
func (d *disk) DeleteRange(from, to uint64) error {
	for done := false; !done; {
		err := d.write(func() error {
			first, err := d.FirstIndex()
			if err != nil {
				return err
			}
			upTo := to
			if from <= first {
				upTo = min(to, first+compactionStep)
			}
			done = upTo == to || first == 0
			return d.tailed.DeleteRange(from, upTo)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *disk) Set(key, value []byte) error {
	return d.write(func() error { return d.tailed.Set(key, value) })
}

func (d *disk) Get(key []byte) (value []byte, err error) {
	err = safely(d.path, func() error {
		value, err = d.tailed.Get(key)
		return err
	})
	return value, err
}

func (d *disk) GetUint64(key []byte) (value uint64, err error) {
	err = safely(d.path, func() error {
		value, err = d.number(key)
		return err
	})
	return value, err
}

func (d *disk) setNumber(key []byte, value uint64) error { return d.Set(key, numbers(value)) }

// SetUint64 returns only on success, since Raft panics if it cannot save its term.
func (d *disk) SetUint64(key []byte, value uint64) error {
	if old, err := d.GetUint64(key); old == value && (err == nil || errors.Is(err, raftboltdb.ErrKeyNotFound)) {
		return nil
	}
	for {
		err := d.setNumber(key, value)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(Patience):
		case <-d.ctx.Done():
			runtime.Goexit() // Raft's main loop, which must not go on in an unsaved term
		}
	}
}

// firstTerm lets a founding that was cut off between its two writes start over.
// Raft would take the saved term for a log, and wait forever for a leader.
type firstTerm struct{ *disk }

func (f firstTerm) SetUint64(key []byte, value uint64) error { return f.setNumber(key, value) }

func (f firstTerm) GetUint64(key []byte) (uint64, error) {
	term, err := f.disk.GetUint64(key)
	if term == 1 {
		return 0, nil
	}
	return term, err
}
