package raftstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"example.com/sched/raftstore/fsync"
	"example.com/sched/raftstore/state"
)

// Draft is the folder of a replica that is to start a new group from an
// existing state.
type Draft struct {
	*state.Machine
	dir string
}

// NewDraft makes dir anew, with an empty state.
func NewDraft(dir string) (*Draft, error) {
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return nil, err
	}
	machine, err := state.Open(filepath.Join(dir, "state.db"))
	return &Draft{Machine: machine, dir: dir}, err
}

// Discard removes what is left of the draft.
func (d *Draft) Discard() error { return errors.Join(d.Close(), os.RemoveAll(d.dir)) }

// Replay fills the state from a stopped replica, and returns the voters that it
// knew. It takes every entry, since any may have been acknowledged.
func (d *Draft) Replay(dir string) (voters []string, err error) {
	if _, err := os.Stat(filepath.Join(dir, logName)); err != nil {
		return nil, err
	}
	s := &Store{logger: slog.New(slog.DiscardHandler)}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	defer s.stop(ErrClosed)
	if s.disk, err = openDisk(s.ctx, Config{Dir: dir, Logger: s.logger}); err != nil {
		return nil, err
	}
	defer s.disk.Close()
	snapshots, err := openSnapshots(dir, hclog.NewNullLogger())
	if err != nil {
		return nil, err
	}
	f := &fsm{store: s, machine: d.Machine}
	if err := f.rebuild(snapshots); err != nil {
		return nil, err
	}
	var members raft.Configuration
	var from uint64
	if kept, _ := snapshots.List(); len(kept) > 0 { // rebuild has listed them
		members, from = kept[0].Configuration, kept[0].Index
	}
	last, err := s.disk.LastIndex()
	for index := from + 1; index <= last && err == nil; index++ {
		var entry raft.Log
		if err := s.disk.GetLog(index, &entry); err != nil {
			return nil, fmt.Errorf("entry %d: %w", index, err)
		}
		if entry.Type == raft.LogConfiguration {
			members = raft.DecodeConfiguration(entry.Data)
		} else if index > d.Index() {
			f.apply(&entry)
		}
		err = f.broken
	}
	for _, server := range members.Servers {
		if server.Suffrage == raft.Voter {
			voters = append(voters, string(server.ID))
		}
	}
	return voters, err
}

// Found closes the draft as the only voter of a group, and moves it to dir.
func (d *Draft) Found(id, dir string) error {
	const term = 2 // see firstTerm
	if err := errors.Join(d.snapshot(id, term), d.Close()); err != nil {
		return err
	}
	log, err := openDisk(context.Background(), Config{Dir: d.dir, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if err := errors.Join(log.setNumber([]byte("CurrentTerm"), term), log.Close()); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(dir), 0o700), os.Rename(d.dir, dir)); err != nil {
		return err
	}
	return fsync.Folder(filepath.Dir(dir))
}

func (d *Draft) snapshot(id string, term uint64) error {
	snapshots, err := openSnapshots(d.dir, hclog.NewNullLogger())
	if err != nil {
		return err
	}
	taken, err := d.Snapshot()
	if err != nil {
		return err
	}
	defer taken.Release()
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(id), Address: raft.ServerAddress(id)}}}
	_, addresses := raft.NewInmemTransport("") // only spells the address
	sink, err := snapshots.Create(raft.SnapshotVersionMax, d.Index(), term, alone, d.Index(), addresses)
	if err != nil {
		return err
	}
	if _, err := taken.WriteRecords(context.Background(), sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}
