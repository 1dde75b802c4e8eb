package state

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"example.com/sched/dag"
	"example.com/sched/dag/access"
)

func TestTheTrailIsTrimmedFromItsOldEnd(t *testing.T) {
	m := openMachine(t, filepath.Join(t.TempDir(), "state.db"))
	apply := func(c Command) {
		c.Format, c.Actor = Format, access.Actor{Name: either(c.TrimTrail == nil, "user:alice", "")}
		_, err := m.Apply(m.Index()+1, Encode(&c))
		must(t, err)
	}
	const entries = TrimMost + 500
	for i := range entries {
		grant := Grant{Who: "user:bob", Right: access.Right{Role: access.Viewer, Namespace: fmt.Sprint("n", i%2)}}
		command := Command{ID: fmt.Sprint(i), Now: dag.Instant(i + 1), SetGrant: &SetGrant{Grant: grant}}
		apply(command)
		apply(command) // sent twice, and recorded once
	}
	left := func(want, wantOfOne int, start dag.Instant) {
		t.Helper()
		must(t, m.View(func(r *Reader) error {
			for namespace, want := range map[string]int{access.Cluster: want, "n0": wantOfOne} {
				count := 0
				for range r.Trail(namespace, 0) {
					count++
				}
				expect(t, "entries of "+access.Scope(namespace), count, want)
			}
			expect(t, "start", r.TrailStart(), start)
			return nil
		}))
	}
	left(entries, entries/2, 1)
	must(t, m.View(func(r *Reader) error {
		expect(t, "entries with a text", len(slices.Collect(r.Trail("n0", 0, "alice", "bob"))), entries/2)
		expect(t, "entries without it", len(slices.Collect(r.Trail(access.Cluster, 0, "alice", "carol"))), entries/trailStride)
		return nil
	}))
	trim := Command{Now: entries, TrimTrail: &TrimTrail{Before: entries - 99}}
	apply(trim)
	left(500, 250, TrimMost+1)
	apply(trim)
	left(100, 50, entries-99)
}
