package raftstore

import (
	"os"
	"path/filepath"
	"testing"
)

func TestADamagedSnapshotIsReplacedWhenAJoinerNeedsIt(t *testing.T) {
	g := newGroup(t)
	g.write(0, 50)
	g.awaitCutPast(1)
	paths, _ := filepath.Glob(filepath.Join(g.dir, "a", snapshotsName, "*", dataName))
	if len(paths) != 1 {
		t.Fatalf("the snapshots are %v", paths)
	}
	g.must(os.Truncate(paths[0], 10))
	g.add(Member{ID: "b"})
	g.agree(g.write(50, 1))
}
