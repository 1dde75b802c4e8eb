package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
)

// recorded returns a story with history in its file, whose machine can rebuild itself.
func recorded(t *testing.T) (s *story, rebuilds *int) {
	s, rebuilds = &story{cluster: newCluster(t)}, new(int)
	var log [][]byte
	s.observe = func(data []byte, _ Reply) { log = append(log, data) }
	s.m.RebuildWith(func(empty *Machine, index uint64, _ error) error {
		*rebuilds++
		for i, data := range log[:index] {
			if _, err := empty.Apply(uint64(i+1), data); err != nil {
				return err
			}
		}
		return nil
	})
	s.join("a", 8)
	s.accepted(s.apply(daily))
	s.play("backfill w 2020-01-01 100 --parallel=8; work w=1")
	digest(t, s.m)
	return s, rebuilds
}

func (s *story) overwrite(at int64, data []byte) {
	file, err := os.OpenFile(s.m.store.path, os.O_WRONLY, 0)
	must(s.tb, err)
	defer file.Close()
	_, err = file.WriteAt(data, at)
	must(s.tb, err)
}

func TestNoAnswerComesFromADamagedFile(t *testing.T) {
	s, rebuilds := recorded(t)
	answers := func() (all []byte) {
		must(t, s.m.View(func(r *Reader) error {
			all = nil
			for n := range 100 {
				found, _, err := r.Run(fmt.Sprint("w@", n+1), "")
				if err != nil {
					return err
				}
				all = append(all, Encode(found)...)
			}
			all = fmt.Append(all, s.history(HistoryQuery{Workflow: "w"}))
			return nil
		}))
		return all
	}
	want, rng := answers(), rand.New(rand.NewPCG(1, 1))
	for range 100 * *effort {
		noise := make([]byte, 1<<rng.IntN(10))
		for i := range noise {
			noise[i] = byte(rng.Uint32())
		}
		heads := int64(2 * os.Getpagesize())
		s.overwrite(heads+rng.Int64N(s.m.store.tx.Size()-heads), noise)
		if !bytes.Equal(answers(), want) {
			t.Fatal("the answers have changed")
		}
		must(t, s.m.locked(func() error { return s.m.mend(s.m.meta.Index, nil) }))
		*rebuilds--
		digest(t, s.m)
	}
	if *rebuilds == 0 {
		t.Fatal("no damage was met")
	}
}

func (s *story) spoilRuns() {
	data, err := os.ReadFile(s.m.store.path)
	must(s.tb, err)
	s.overwrite(0, bytes.ReplaceAll(data, []byte("2020-01-05"), []byte("2020-01-06")))
}

func TestACommandThatMeetsDamageHasItsUsualEffect(t *testing.T) {
	whole, _ := recorded(t)
	s, rebuilds := recorded(t)
	s.spoilRuns()
	expect(t, "answer", s.play("rerun w@5")[0], whole.play("rerun w@5")[0])
	expect(t, "digest", digest(t, s.m), digest(t, whole.m))
	expect(t, "rebuilds", *rebuilds, 1)
}

func TestDamageEntersNoSnapshot(t *testing.T) {
	s, _ := recorded(t)
	want := digest(t, s.m)
	s.spoilRuns()
	snapshot, err := s.m.Snapshot()
	must(t, err)
	if _, err := snapshot.writeImage(t.Context(), &bytes.Buffer{}); err == nil {
		t.Error("a damaged file was copied")
	}
	snapshot.Release()
	expect(t, "digest", digest(t, s.m), want)
}

func TestAnImageRestoresTheSameState(t *testing.T) {
	s, _ := recorded(t)
	snapshot, err := s.m.Snapshot()
	must(t, err)
	var image bytes.Buffer
	_, err = snapshot.writeImage(t.Context(), &image)
	snapshot.Release()
	must(t, err)
	replica := newMachine(t)
	must(t, replica.Restore(&image))
	expect(t, "digest", digest(t, replica), digest(t, s.m))
}

func TestWritingASnapshotEndsWithItsContext(t *testing.T) {
	s, rebuilds := recorded(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	snapshot, err := s.m.Snapshot()
	must(t, err)
	var written bytes.Buffer
	_, asRecords := snapshot.WriteForRestart(ctx, &written)
	_, asImage := snapshot.writeImage(ctx, &written)
	snapshot.Release()
	expect(t, "cancelled", errors.Is(asRecords, context.Canceled) && errors.Is(asImage, context.Canceled), true)
	expect(t, "bytes", written.Len(), 0)
	expect(t, "rebuilds", *rebuilds, 0)
}

func TestAFileThatCannotGrowLosesNothing(t *testing.T) {
	whole, _ := recorded(t)
	s, _ := recorded(t)
	s.m.store.db.MaxSize = 1
	for _, each := range []*story{s, whole} {
		each.play("backfill w 2010-01-01 1000 --parallel=8; work; rerun w@5")
	}
	if _, err := s.m.Snapshot(); err == nil {
		t.Fatal("there was room for a snapshot")
	}
	expect(t, "history", s.history(HistoryQuery{}), whole.history(HistoryQuery{}))
	s.m.store.db.MaxSize = 0
	expect(t, "digest", digest(t, s.m), digest(t, whole.m))
}
