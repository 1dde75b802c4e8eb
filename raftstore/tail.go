package raftstore

import (
	"cmp"
	"encoding/binary"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"example.com/sched/raftstore/state"
)

const tailName = "log.tail"

// roundKey is the setting that says which round of the tail counts.
var roundKey = []byte("TailRound")

// tailed is a log whose newest entries wait in a small file, and move into bbolt
// when that is full. A write there is one page and one sync, where bbolt's is
// several pages and two.
type tailed struct {
	*raftboltdb.BoltStore
	path string // of the bbolt file
	// inUse is set once the format in force has a tail. Until then all goes to bbolt.
	inUse atomic.Bool

	writing sync.Mutex
	sectors *sectors

	mu      sync.Mutex  // and writing, to change entries
	entries []*raft.Log // the tail's, with no gap
}

func openTailed(path string, ephemeral bool) (*tailed, error) {
	bolt, err := openLog(path, ephemeral)
	if err != nil {
		return nil, err
	}
	t := &tailed{BoltStore: bolt, path: path}
	if err := safely(path, func() error { return t.load(ephemeral) }); err != nil {
		return nil, errors.Join(err, bolt.Close())
	}
	return t, nil
}

func (t *tailed) load(ephemeral bool) error {
	path := filepath.Join(filepath.Dir(t.path), tailName)
	round, err := t.number(roundKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		err = createSectors(path, ephemeral)
	}
	if err != nil {
		return err
	}
	var records [][]byte
	if t.sectors, records, err = openSectors(path, round, ephemeral); err != nil {
		return err
	}
	for _, record := range records {
		entries, err := state.Decode[[]*raft.Log](record)
		if err != nil {
			return errors.Join(damaged(path, "%v", err), t.sectors.file.Close())
		}
		t.entries = append(t.entries, *entries...)
	}
	return nil
}

// span is the first and the last index in the tail, or zeros.
func (t *tailed) span() (first, last uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.entries) == 0 {
		return 0, 0
	}
	return t.entries[0].Index, t.entries[len(t.entries)-1].Index
}

func (t *tailed) keep(entries []*raft.Log) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries = entries
}

// FirstIndex and the other reads look at the tail first: what leaves it meanwhile is in bbolt.
func (t *tailed) FirstIndex() (uint64, error) {
	newer, _ := t.span()
	older, err := t.BoltStore.FirstIndex()
	return cmp.Or(older, newer), err
}

func (t *tailed) LastIndex() (uint64, error) {
	_, newer := t.span()
	older, err := t.BoltStore.LastIndex()
	return max(older, newer), err
}

func (t *tailed) GetLog(index uint64, entry *raft.Log) error {
	t.mu.Lock()
	entries := t.entries
	t.mu.Unlock()
	if len(entries) > 0 && index-entries[0].Index < uint64(len(entries)) {
		*entry = *entries[index-entries[0].Index]
		return nil
	}
	return t.BoltStore.GetLog(index, entry)
}

// StoreLogs takes entries with no gap between them, and keeps them.
func (t *tailed) StoreLogs(entries []*raft.Log) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	record := state.Encode(&entries)
	_, last := t.span()
	direct := !t.inUse.Load() || sectorsFor(len(record)) > sectorCount
	if direct || !t.sectors.fits(record) || last != 0 && entries[0].Index != last+1 {
		if err := t.empty(); err != nil {
			return err
		}
	}
	if direct {
		return t.BoltStore.StoreLogs(entries)
	}
	if err := t.sectors.add(record); err != nil {
		return err
	}
	t.keep(append(t.entries, entries...))
	return nil
}

// empty moves the tail's entries into bbolt. A crash before the next round has
// begun leaves them in both places, which is harmless.
func (t *tailed) empty() error {
	s := t.sectors
	if s.used == 0 {
		return nil
	}
	if len(t.entries) > 0 {
		if err := t.BoltStore.StoreLogs(t.entries); err != nil {
			return err
		}
	}
	s.used = sectorCount // after a failure, either round may be the one that counts
	if err := t.Set(roundKey, numbers(s.round+1)); err != nil {
		return err
	}
	s.round, s.used = s.round+1, 0
	t.keep(nil)
	return nil
}

// DeleteRange holds up no write if it stays before the tail's entries. A tail
// without any may hold a write that failed, which must not outlast the deletion.
func (t *tailed) DeleteRange(from, to uint64) error {
	if first, _ := t.span(); first <= to {
		t.writing.Lock()
		defer t.writing.Unlock()
		if err := t.empty(); err != nil {
			return err
		}
	}
	return t.BoltStore.DeleteRange(from, to)
}

// Set and Get keep a setting with its checksum.
func (t *tailed) Set(key, value []byte) error { return t.BoltStore.Set(key, sealSetting(key, value)) }

func (t *tailed) Get(key []byte) ([]byte, error) {
	sealed, err := t.BoltStore.Get(key)
	if err != nil {
		return nil, err
	}
	return unsealSetting(t.path, key, sealed)
}

func (t *tailed) number(key []byte) (uint64, error) {
	value, err := t.Get(key)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

// Close leaves the whole log in bbolt, if that can be written.
func (t *tailed) Close() error {
	t.writing.Lock()
	defer t.writing.Unlock()
	if len(t.entries) > 0 {
		_ = safely(t.path, t.empty) // what it cannot move stays in the tail
	}
	return errors.Join(t.sectors.file.Close(), t.BoltStore.Close())
}
