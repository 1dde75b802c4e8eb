package state

import (
	"context"
	"errors"
	"io"
	"os"
)

// imageMark names the one record of a snapshot that goes on with a copy of the state file.
const imageMark bucket = "image"

// imageBytes is the size from which copying the file is worth its free pages.
const imageBytes = 64 << 20

// WriteForRestart writes the snapshot in the form that Restore reads soonest: a
// large state as a copy of its file. Unlike that of WriteRecords, this form has no
// end mark, so it needs a checksum around it. It gives up when ctx ends.
func (s *Snapshot) WriteForRestart(ctx context.Context, w io.Writer) (int64, error) {
	size := s.tx.Size()
	if size < imageBytes || int64(s.tx.DB().Stats().FreeAlloc) > size/2 {
		return s.WriteRecords(ctx, w)
	}
	return s.writeImage(ctx, w)
}

type untilDone struct {
	ctx context.Context
	w   io.Writer
}

func (u untilDone) Write(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.w.Write(p)
}

func (s *Snapshot) writeImage(ctx context.Context, w io.Writer) (int64, error) {
	w = untilDone{ctx, w}
	head, err := w.Write(append(Encode(&s.Format), Encode(&record{Bucket: imageMark})...))
	if err != nil {
		return 0, err
	}
	size, err := s.tx.WriteTo(w)
	if err == nil { // checked only now, when the copy has read the file in
		err = s.each(func(record) error { return ctx.Err() })
	}
	return int64(head) + size, err
}

// takeImage replaces the store's file.
func (s *store) takeImage(image io.Reader) error {
	if err := s.close(); err != nil {
		return err
	}
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, image)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	opened, err := openStore(s.path)
	if err == nil {
		*s = *opened
	}
	return err
}
