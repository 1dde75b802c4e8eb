package raftstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"example.com/sched/raftstore/fsync"
)

// A sector is a checksum, a round, the bytes that remain of its record, and the
// first of those. A power cut tears no sector, so one that fails its checksum is
// damaged, and one of an earlier round marks the end.
const (
	sectorSize = 512
	roundAt    = crc32.Size
	remainAt   = roundAt + 8
	textAt     = remainAt + 4
	sectorText = sectorSize - textAt

	sectorCount = 1024
)

// sectors is a file of records that is filled from its start in each round. Its
// size never changes, so a sync has nothing to write but the record.
type sectors struct {
	file      *os.File
	ephemeral bool
	round     uint64
	used      int
}

func sectorSum(place int, sector []byte) []byte {
	return checksum(numbers(uint64(place)), sector[roundAt:])
}

func sectorsFor(bytes int) int { return (bytes + sectorText - 1) / sectorText }

// layOut returns the sectors of a record that starts at a place.
func layOut(record []byte, place int, round uint64) []byte {
	all := make([]byte, sectorsFor(len(record))*sectorSize)
	for sector := range slices.Chunk(all, sectorSize) {
		binary.BigEndian.PutUint64(sector[roundAt:], round)
		binary.BigEndian.PutUint32(sector[remainAt:], uint32(len(record)))
		record = record[copy(sector[textAt:], record):]
		copy(sector, sectorSum(place, sector))
		place++
	}
	return all
}

// createSectors writes the whole file, as round 0.
func createSectors(path string, ephemeral bool) error {
	blank := layOut(make([]byte, sectorCount*sectorText), 0, 0)
	if ephemeral {
		return os.WriteFile(path, blank, 0o600)
	}
	if err := writeSynced(path, blank); err != nil {
		return err
	}
	return fsync.Folder(filepath.Dir(path))
}

// openSectors returns the whole records of a round. The file takes no more
// until the next round, since a write that was cut off may have left some of itself.
func openSectors(path string, round uint64, ephemeral bool) (s *sectors, records [][]byte, err error) {
	all, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil, Missing(path)
	case err != nil:
		return nil, nil, err
	case len(all) != sectorCount*sectorSize:
		return nil, nil, damaged(path, "it has %d bytes, not %d", len(all), sectorCount*sectorSize)
	}
	var record []byte
	for place := 0; place < sectorCount && round > 0; place++ {
		sector := all[place*sectorSize:][:sectorSize]
		its, remain := binary.BigEndian.Uint64(sector[roundAt:]), binary.BigEndian.Uint32(sector[remainAt:])
		if !bytes.Equal(sector[:roundAt], sectorSum(place, sector)) {
			return nil, nil, damaged(path, "sector %d fails its checksum", place)
		} else if its > round {
			return nil, nil, damaged(filepath.Join(filepath.Dir(path), logName), "it is older than %s", filepath.Base(path))
		} else if its < round {
			break
		}
		if record = append(record, sector[textAt:][:min(remain, sectorText)]...); remain <= sectorText {
			records, record = append(records, record), nil
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, nil, err
	}
	if len(records) > 0 { // the last may not have been synced when its writer was killed
		if err := fsync.Data(file); err != nil {
			return nil, nil, errors.Join(err, file.Close())
		}
	}
	return &sectors{file: file, ephemeral: ephemeral, round: round, used: sectorCount}, records, nil
}

func (s *sectors) fits(record []byte) bool { return s.used+sectorsFor(len(record)) <= sectorCount }

// add writes a record that fits, and syncs it. A failure ends the round.
func (s *sectors) add(record []byte) error {
	_, err := s.file.WriteAt(layOut(record, s.used, s.round), int64(s.used)*sectorSize)
	if err == nil && !s.ephemeral {
		err = fsync.Data(s.file)
	}
	if s.used += sectorsFor(len(record)); err != nil {
		s.used = sectorCount
	}
	return err
}
