// Package backup writes and reads backups, and takes them on a schedule.
//
// A backup is the line "sched backup FORMAT", a Header on one line of JSON, a
// snapshot of the state in gzip, and the SHA-256 of all that.
package backup

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"example.com/sched/agent/api"
	"example.com/sched/raftstore/fsync"
	"example.com/sched/raftstore/state"
)

const magic = "sched backup "

// Header says where a backup comes from.
type Header struct {
	Cluster string    `json:"cluster"`
	Agent   string    `json:"agent"`
	Version string    `json:"version"`
	Taken   time.Time `json:"taken"`
	// SecretKey is the id of the key that opens its secrets.
	SecretKey string `json:"secret_key,omitempty"`
}

// Take returns a backup in a file without a name, which lies in dir if that has
// room. So however slowly it is read, it holds up nothing.
func Take(ctx context.Context, machine *state.Machine, dir string, h Header) (*os.File, error) {
	snapshot, err := machine.Snapshot()
	if err != nil {
		return nil, err
	}
	defer snapshot.Release()
	h.Taken, h.SecretKey = time.Now().UTC(), snapshot.SecretKey
	file, err := spool(ctx, dir, snapshot, h)
	if err == nil {
		return file, nil
	}
	if file, second := spool(ctx, os.TempDir(), snapshot, h); second == nil {
		return file, nil
	}
	return nil, fmt.Errorf("cannot take a backup: %w", err)
}

func spool(ctx context.Context, dir string, snapshot *state.Snapshot, h Header) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".backup")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(file.Name()); err == nil {
		err = write(ctx, file, snapshot, h)
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func write(ctx context.Context, to io.Writer, snapshot *state.Snapshot, h Header) error {
	sum := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(to, sum), 64<<10) // its first error sticks
	header, _ := json.Marshal(h)                                // plain data
	_, _ = fmt.Fprintf(out, "%s%d\n%s\n", magic, snapshot.Format, header)
	packed, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
	if _, err := snapshot.WriteRecords(ctx, packed); err != nil {
		return err
	}
	if err := errors.Join(packed.Close(), out.Flush()); err != nil {
		return err
	}
	_, err := to.Write(sum.Sum(nil))
	return err
}

// File is a backup whose checksum holds.
type File struct {
	Header
	Size int64
	// State is a snapshot, for state.Machine.Restore.
	State io.Reader
}

func invalid(format string, args ...any) error {
	return &api.Error{Code: api.Invalid, Message: fmt.Sprintf(format, args...)}
}

// Read checks all of a backup before it believes any of it. name is for messages.
func Read(file *os.File, name string) (*File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var format int
	if !info.Mode().IsRegular() {
		return nil, invalid("%s is not a plain file; name a file that `sched backup` wrote", name)
	} else if _, err := fmt.Fscanf(io.NewSectionReader(file, 0, 32), magic+"%d\n", &format); err != nil {
		return nil, invalid("%s is not a backup of sched; name a file that `sched backup` wrote", name)
	}
	if err := state.CheckFormat(name, format); err != nil {
		return nil, err
	}
	size := max(info.Size()-sha256.Size, 0)
	sum, want := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, size)); err != nil {
		return nil, err
	}
	if _, err := file.ReadAt(want, size); err != nil || !bytes.Equal(sum.Sum(nil), want) {
		return nil, invalid("%s is damaged: its checksum does not match, so it was cut short or altered; use another copy, or an older backup", name)
	}

	f, in := &File{Size: info.Size()}, bufio.NewReaderSize(io.NewSectionReader(file, 0, size), 64<<10)
	_, _ = in.ReadSlice('\n') // the format
	header, _ := in.ReadSlice('\n')
	if err = json.Unmarshal(header, &f.Header); err == nil {
		f.State, err = gzip.NewReader(in)
	}
	if err != nil {
		return nil, invalid("%s is damaged (%v); use another copy, or an older backup", name, err)
	}
	return f, nil
}

// CheckTarget refuses a path at which a backup would replace anything but a
// backup, and follows links.
func CheckTarget(path string) (string, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return "", invalid("there is no folder %s; create it first", filepath.Dir(path))
		}
		return path, nil
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", invalid("%s is not a plain file; name the file to write, or - for standard output", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if start, _ := io.ReadAll(io.LimitReader(file, int64(len(magic)))); info.Size() > 0 && string(start) != magic {
		return "", invalid("%s is there already and is not a backup; choose another name", path)
	}
	return path, nil
}

// Save copies a backup to path, for its owner alone. It appears whole, checked
// and synced, or not at all.
func Save(path string, from io.Reader) (Header, int64, error) {
	dir := filepath.Dir(path)
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return Header{}, 0, fmt.Errorf("cannot write in %s: %w", dir, cause(err))
	}
	defer pending.Cleanup() //nolint:errcheck // the error that matters has been returned
	if _, err := io.Copy(pending, from); err != nil {
		return Header{}, 0, fmt.Errorf("cannot write the backup in %s: %w", dir, cause(err))
	}
	f, err := Read(pending.File, "the new backup")
	if err != nil {
		return Header{}, 0, err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return Header{}, 0, fmt.Errorf("cannot write the backup in %s: %w", dir, cause(err))
	}
	return f.Header, f.Size, fsync.Folder(dir)
}

// cause leaves out the name of a temporary file.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}
