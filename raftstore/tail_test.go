package raftstore

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

// tailRig keeps beside a log what it should hold.
type tailRig struct {
	t    *testing.T
	rng  *rand.Rand
	dir  string
	log  *tailed
	want []*raft.Log
	next uint64
}

func newTailRig(t *testing.T, seed uint64) *tailRig {
	r := &tailRig{t: t, rng: rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir(), next: 1}
	r.must(r.open())
	t.Cleanup(func() { r.crash() })
	return r
}

func (r *tailRig) must(err error) {
	if r.t.Helper(); err != nil {
		r.t.Fatal(err)
	}
}

func (r *tailRig) open() error {
	log, err := openTailed(filepath.Join(r.dir, logName), true)
	if err == nil {
		r.log = log
		log.inUse.Store(true)
	}
	return err
}

func (r *tailRig) crash() {
	_, _ = r.log.sectors.file.Close(), r.log.BoltStore.Close() // they may be closed already
}

func (r *tailRig) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(r.dir, name))
	r.must(err)
	return data
}

func (r *tailRig) write(name string, data []byte) {
	r.must(os.WriteFile(filepath.Join(r.dir, name), data, 0o600))
}

func (r *tailRig) store(count, mostBytes int) {
	var batch []*raft.Log
	for range count {
		data := bytes.Repeat([]byte{byte(r.rng.Uint32())}, 1+r.rng.IntN(mostBytes))
		batch = append(batch, &raft.Log{Index: r.next, Term: r.rng.Uint64(), Data: data})
		r.next++
	}
	r.must(r.log.StoreLogs(batch))
	r.want = append(r.want, batch...)
}

func (r *tailRig) drop(from, to int) {
	r.must(r.log.DeleteRange(r.want[from].Index, r.want[to].Index))
	r.want = slices.Delete(r.want, from, to+1)
}

// tear cuts the power in a write, of which some sectors do not reach the disk.
func (r *tailRig) tear() {
	before, round, had, next := r.read(tailName), r.log.sectors.round, len(r.want), r.next
	r.store(2, 4*sectorSize)
	r.crash()
	torn := r.read(tailName)
	for at := 0; at < len(torn) && round == r.log.sectors.round; at += sectorSize {
		if old, now := before[at:][:sectorSize], torn[at:][:sectorSize]; !bytes.Equal(old, now) && r.rng.IntN(3) == 0 {
			copy(now, old)
			r.want, r.next = r.want[:had], next
		}
	}
	r.write(tailName, torn)
	r.must(r.open())
}

func (r *tailRig) check() {
	r.t.Helper()
	var wantFirst, wantLast uint64
	if len(r.want) > 0 {
		wantFirst, wantLast = r.want[0].Index, r.want[len(r.want)-1].Index
	}
	first, _ := r.log.FirstIndex()
	if last, _ := r.log.LastIndex(); first != wantFirst || last != wantLast {
		r.t.Fatalf("the log has %d to %d, not %d to %d", first, last, wantFirst, wantLast)
	}
	var got raft.Log
	for _, want := range r.want {
		if r.must(r.log.GetLog(want.Index, &got)); got.Term != want.Term || !bytes.Equal(got.Data, want.Data) {
			r.t.Fatalf("entry %d has changed", want.Index)
		}
	}
	for _, index := range []uint64{wantFirst - 1, wantLast + 1} {
		if err := r.log.GetLog(index, &got); !errors.Is(err, raft.ErrLogNotFound) {
			r.t.Fatalf("entry %d, outside the log: %v", index, err)
		}
	}
}

func TestTheLogHoldsWhatWasStoredThroughCrashes(t *testing.T) {
	for seed := range uint64(4) {
		r := newTailRig(t, seed)
		for range 150 {
			switch step := r.rng.IntN(20); {
			case step == 0:
				r.must(r.log.Close())
				r.must(r.open())
			case step == 1:
				r.crash()
				r.must(r.open())
			case step == 2:
				r.tear()
			case step == 3:
				r.next += 10 // as after a snapshot from the leader
			case step == 4:
				r.store(1, 2*sectorCount*sectorSize)
			case step == 5 && len(r.want) > 0:
				from := r.rng.IntN(len(r.want))
				r.next = r.want[from].Index
				r.drop(from, len(r.want)-1)
			case step == 6 && len(r.want) > 0:
				r.drop(0, r.rng.IntN(len(r.want)))
			default:
				r.store(1+r.rng.IntN(3), []int{600, 100_000}[step%2])
			}
			r.check()
		}
	}
}

func TestAWriteThatFailedDoesNotOutlastATruncation(t *testing.T) {
	r := newTailRig(t, 1)
	r.store(3, 100)
	r.must(r.log.empty())
	r.must(r.log.StoreLogs([]*raft.Log{{Index: r.next}}))
	r.log.keep(nil) // as if its sync had failed
	r.drop(1, 2)
	r.crash()
	r.must(r.open())
	r.check()
}

func TestAnOlderFormatHasItsWholeLogInBbolt(t *testing.T) {
	r := newTailRig(t, 1)
	r.store(2, 100)
	r.log.inUse.Store(false)
	r.store(1, 100)
	if last, err := r.log.BoltStore.LastIndex(); err != nil || last != 3 {
		t.Errorf("bbolt has the log up to %d: %v", last, err)
	}
	r.check()
}

func TestADamagedTailIsRefused(t *testing.T) {
	r := newTailRig(t, 1)
	r.store(1, 100)
	older := r.read(logName)
	r.must(r.log.Close())
	r.must(r.open())
	r.store(1, 100)
	r.store(1, 100)
	r.crash()
	log, tail := r.read(logName), r.read(tailName)
	last := func(change func([]byte)) func() {
		return func() {
			harmed := bytes.Clone(tail)
			change(harmed[sectorSize:][:sectorSize])
			r.write(tailName, harmed)
		}
	}
	for _, c := range []struct {
		harm func()
		says string
	}{
		{last(func(sector []byte) { sector[textAt]++ }), "log.tail is damaged: sector 1 fails its checksum"},
		{last(func(sector []byte) { clear(sector) }), "sector 1 fails its checksum"},
		{last(func(sector []byte) { copy(sector, tail) }), "sector 1 fails its checksum"},
		{func() { r.write(tailName, tail[:sectorSize]) }, "it has 512 bytes"},
		{func() { r.must(os.Remove(filepath.Join(r.dir, tailName))) }, "log.tail is damaged: it is missing"},
		{func() { r.write(logName, older) }, "log.db is damaged: it is older than log.tail"},
	} {
		c.harm()
		if err := r.open(); !isDamage(err) || !strings.Contains(err.Error(), c.says) {
			t.Fatalf("want %q, got %v", c.says, err)
		}
		r.write(logName, log)
		r.write(tailName, tail)
	}
	r.must(r.open())
	r.check()
}
