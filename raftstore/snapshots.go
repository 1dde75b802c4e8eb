package raftstore

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"example.com/sched/raftstore/fsync"
)

// Raft's own names, and that of the checksum of what Raft keeps in meta.json.
const (
	snapshotsName = "snapshots"
	unfinished    = ".tmp"
	dataName      = "state.bin"
	sumName       = "meta.sum"
)

// snapshots is Raft's store of them. On top, it leaves nothing behind after a
// failure, syncs in steps, and says what is damaged.
type snapshots struct {
	*raft.FileSnapshotStore
	dir string
	// due asks for a new snapshot.
	due chan struct{}
}

func openSnapshots(dir string, logger hclog.Logger) (*snapshots, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(dir, 1, logger)
	if err != nil {
		return nil, err
	}
	s := &snapshots{FileSnapshotStore: files, dir: filepath.Join(dir, snapshotsName), due: make(chan struct{}, 1)}
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), unfinished) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, entry.Name())))
		}
	}
	return s, err
}

func metaSum(index, term uint64, members raft.Configuration, since uint64) []byte {
	return checksum(numbers(index, term, since), raft.EncodeConfiguration(members))
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	kept, err := s.FileSnapshotStore.List()
	for _, m := range kept {
		sum, err := os.ReadFile(filepath.Join(s.dir, m.ID, sumName))
		if err == nil && !bytes.Equal(sum, metaSum(m.Index, m.Term, m.Configuration, m.ConfigurationIndex)) {
			return nil, damaged(filepath.Join(s.dir, m.ID), "its description fails its checksum")
		}
	}
	return kept, err
}

// Open has a damaged snapshot replaced, which works while the state is well.
func (s *snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, data, err := s.FileSnapshotStore.Open(id)
	if _, bySystem := errors.AsType[syscall.Errno](err); err != nil && (!bySystem || errors.Is(err, fs.ErrNotExist)) {
		nudge(s.due)
		err = damaged(filepath.Join(s.dir, id), "%v", err)
	}
	return meta, data, err
}

func (s *snapshots) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, since uint64, t raft.Transport) (raft.SnapshotSink, error) {
	inner, err := s.FileSnapshotStore.Create(version, index, term, members, since, t)
	if err != nil {
		return nil, err
	}
	k := &sink{SnapshotSink: inner, dir: filepath.Join(s.dir, inner.ID()+unfinished)}
	if k.data, err = os.OpenFile(filepath.Join(k.dir, dataName), os.O_WRONLY, 0); err == nil {
		err = writeSynced(filepath.Join(k.dir, sumName), metaSum(index, term, members, since))
	}
	if err == nil {
		err = errors.Join(fsync.Folder(k.dir), fsync.Folder(filepath.Dir(s.dir)))
	}
	if err != nil {
		return nil, errors.Join(err, k.Cancel())
	}
	return k, nil
}

func writeSynced(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// syncStep keeps the disk from owing so much that a write of the log waits behind it.
const syncStep = 8 << 20

type sink struct {
	raft.SnapshotSink
	dir      string
	data     *os.File // the file that Raft writes
	unsynced int
}

func (k *sink) Write(p []byte) (int, error) {
	n, err := k.SnapshotSink.Write(p)
	if k.unsynced += n; err == nil && k.unsynced >= syncStep {
		k.unsynced, err = 0, k.data.Sync()
	}
	return n, err
}

func (k *sink) Close() error {
	err := k.SnapshotSink.Close()
	if _, statErr := os.Stat(strings.TrimSuffix(k.dir, unfinished)); err != nil && errors.Is(statErr, fs.ErrNotExist) {
		return errors.Join(err, k.discard())
	}
	_ = k.data.Close() // Raft has synced it
	return err
}

func (k *sink) Cancel() error {
	_ = k.SnapshotSink.Cancel() // on a full disk it fails, and leaves its file open
	return k.discard()
}

func (k *sink) discard() error {
	_ = k.data.Truncate(0) // frees the space of a file that is still open
	_ = k.data.Close()
	return os.RemoveAll(k.dir)
}
