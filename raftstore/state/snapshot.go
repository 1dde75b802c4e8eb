package state

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/fxamacker/cbor/v2"
	"go.etcd.io/bbolt"

	"example.com/sched/dag"
)

// Snapshot is the state at one index. Commands go on while it is written.
type Snapshot struct {
	machine *Machine
	store   *store
	tx      *bbolt.Tx
	damage  *damage
	// Format is the one that was in force, and SecretKey the key.
	Format    int
	SecretKey string
}

// record is one key. A snapshot is the format number, every record in order,
// and an empty record, each as CBOR. Equal states give equal bytes.
type record struct {
	_      struct{} `cbor:",toarray"`
	Bucket bucket
	Key    []byte
	Value  []byte
}

// Snapshot captures the state. The caller releases it.
func (m *Machine) Snapshot() (*Snapshot, error) {
	s := &Snapshot{machine: m}
	err := m.locked(func() (err error) {
		m.save()
		if err := m.store.commitForOthers(); err != nil {
			return err
		}
		s.store, s.Format, s.SecretKey = m.store, m.meta.Format, m.meta.SecretKey
		s.tx, err = m.store.db.Begin(false)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Release ends the snapshot. If writing it met damage, the state is rebuilt.
func (s *Snapshot) Release() {
	_ = s.tx.Rollback()
	if s.damage != nil {
		_ = s.machine.locked(func() error { // a failure sticks to the machine
			if s.machine.store == s.store {
				panic(s.damage)
			}
			return nil
		})
	}
}

// each checks every record and passes it on.
func (s *Snapshot) each(visit func(record) error) error {
	err := catch(func() error {
		for _, b := range buckets {
			c := cursorIn(s.tx, b)
			var last key
			for k, v := c.move(c.raw.First); k != nil; k, v = c.move(c.raw.Next) {
				if bytes.Compare(k, last) <= 0 {
					return errDisorder
				}
				if err := visit(record{Bucket: b, Key: k, Value: v}); err != nil {
					return err
				}
				last = k
			}
		}
		return nil
	})
	s.damage, _ = errors.AsType[*damage](err)
	return err
}

type countingWriter struct {
	io.Writer
	n int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.n += int64(n)
	return n, err
}

// WriteRecords writes the snapshot. It gives up when ctx ends.
func (s *Snapshot) WriteRecords(ctx context.Context, w io.Writer) (int64, error) {
	// A walk would fetch the pages that are not cached from the disk one by one.
	if s.tx.Size() >= imageBytes {
		_, _ = s.tx.WriteTo(untilDone{ctx, io.Discard}) // the walk meets any error again
	}
	counted := &countingWriter{Writer: untilDone{ctx, w}}
	buffered := bufio.NewWriterSize(counted, 64<<10)
	out := cbor.NewEncoder(buffered)
	err := errors.Join(out.Encode(s.Format), s.each(func(r record) error { return out.Encode(&r) }))
	if err == nil {
		err = errors.Join(out.Encode(record{}), buffered.Flush())
	}
	return counted.n, err
}

// Digest is a hash of the whole state, equal on replicas at the same index.
func (m *Machine) Digest() (string, error) {
	snapshot, err := m.Snapshot()
	if err != nil {
		return "", err
	}
	defer snapshot.Release()
	hash := sha256.New()
	_, err = snapshot.WriteRecords(context.Background(), hash)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Restore replaces the state with a snapshot's. After an error it is empty.
func (m *Machine) Restore(r io.Reader) error {
	defer m.Publish()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.store.closed {
		return ErrClosed
	}
	m.replacing()
	if err := m.clear(); err != nil {
		return err
	}
	err := catch(func() error {
		if err := m.store.fill(r); err != nil {
			return err
		}
		return m.load()
	})
	if err != nil {
		return errors.Join(fmt.Errorf("restore a snapshot: %w", err), m.clear())
	}
	return nil
}

// replacing tells all who wait that the whole state is about to change.
func (m *Machine) replacing() {
	m.releaseWaits()
	m.accessChanged()
	m.removals.lose()
	m.changes.All = true
}

func (m *Machine) clear() error {
	definitions := m.definitions
	m.memory = newMemory()
	m.definitions = definitions
	_ = m.store.close() // the file is about to be removed
	fresh, err := emptyStore(m.store.path)
	if err != nil {
		m.store = &store{path: m.store.path}
		m.store.check(err)
		return err
	}
	m.store = fresh
	return nil
}

func (s *store) fill(r io.Reader) error {
	r = bufio.NewReaderSize(r, 64<<10)
	in := dag.CBOR.NewDecoder(r)
	var format int
	if err := in.Decode(&format); err != nil {
		return err
	}
	if format > Format {
		return &newerError{format}
	}
	for s.err == nil && s.unwritable == nil {
		var next record
		if err := in.Decode(&next); err != nil {
			return err
		}
		if next.Bucket == imageMark {
			return s.takeImage(io.MultiReader(in.Buffered(), r))
		}
		if next.Bucket == "" {
			s.commit()
			break
		}
		if !slices.Contains(buckets, next.Bucket) {
			return fmt.Errorf("unknown bucket %q", next.Bucket)
		}
		s.put(next.Bucket, next.Key, next.Value)
		s.commitIfLarge()
	}
	return errors.Join(s.err, s.unwritable)
}
