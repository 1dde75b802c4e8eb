package state

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"example.com/sched/dag"
)

// HistoryQuery selects entries.
type HistoryQuery struct {
	Workflow string
	State    dag.State
	Live     bool   // only runs that have not ended
	Gaps     bool   // gaps too, unless State or Live is set
	Before   uint64 // only entries with a lower Seq; 0 is all
	// Within, if set and Workflow is not, chooses namespaces.
	Within func(namespace string) bool
}

// History yields entries, newest first.
func (r *Reader) History(q HistoryQuery) iter.Seq[Entry] {
	if q.Workflow != "" {
		q.Within = nil
	}
	q.Before = cmp.Or(q.Before, math.MaxUint64)
	return func(yield func(Entry) bool) {
		for seq := range r.m.candidates(q) {
			if e := r.m.entry(seq); (e.Run != nil || q.Gaps) && !yield(e) {
				return
			}
		}
	}
}

// candidates yields what a query selects from the best index for it, and gaps
// whether or not it asks for them.
func (m *Machine) candidates(q HistoryQuery) iter.Seq[uint64] {
	switch {
	case q.Live || q.State != "" && !q.State.Done():
		return m.searchLive(q)
	case q.Workflow != "":
		return m.searchWorkflow(q.Workflow, q.State, q.Before)
	case q.Within != nil:
		return m.searchNamespaces(q)
	}
	return m.searchAll(q.State, q.Before)
}

func (m *Machine) searchLive(q HistoryQuery) iter.Seq[uint64] {
	live := m.live
	if q.Workflow != "" {
		live = cmp.Or(m.workflows[q.Workflow], &Workflow{}).live
	}
	var found []uint64
	for seq, l := range live {
		if seq < q.Before && (q.State == "" || q.State == l.State) && (q.Within == nil || q.Within(dag.NamespaceOf(l.Workflow))) {
			found = append(found, seq)
		}
	}
	slices.Sort(found)
	slices.Reverse(found)
	return slices.Values(found)
}

func (m *Machine) searchAll(state dag.State, before uint64) iter.Seq[uint64] {
	index, prefix := historyBucket, key(nil)
	if state != "" {
		index, prefix = byState, named(string(state))
	}
	return func(yield func(uint64) bool) {
		for k := range m.store.descend(index, prefix, prefix.number(before)) {
			if !yield(k.last()) {
				return
			}
		}
	}
}

// stepsPerSeek is about how many neighbouring keys can be read in the time that
// it takes to find a record.
const stepsPerSeek = 32

// searchWorkflow leaps over a stretch of runs in other states to where any
// workflow has one in this state, so a rare state is found at once.
func (m *Machine) searchWorkflow(workflow string, state dag.State, before uint64) iter.Seq[uint64] {
	name := named(workflow)
	return func(yield func(uint64) bool) {
		for below, patience := before, stepsPerSeek; below > 0; patience *= 2 {
			from, misses := name.number(below), 0
			below = 0
			for k, mark := range m.store.descend(byWorkflow, name, from) {
				if state == "" || string(mark) == string(state) {
					if !yield(k.last()) {
						return
					}
				} else if misses++; misses == patience {
					if next, ok := firstOf(m.searchAll(state, k.last())); ok {
						below = next + 1
					}
					break
				}
			}
		}
	}
}

func firstOf(seqs iter.Seq[uint64]) (uint64, bool) {
	for seq := range seqs {
		return seq, true
	}
	return 0, false
}

// searchNamespaces sifts the history of all while enough of it is wanted. Beyond
// that it merges the histories of the workflows, so that a quiet namespace does
// not pay for a busy one.
func (m *Machine) searchNamespaces(q HistoryQuery) iter.Seq[uint64] {
	const missesPerHit = 8
	var names []string
	ended := 0
	for _, w := range m.sortedWorkflows() {
		if q.Within(dag.NamespaceOf(w.Name)) {
			names = append(names, w.Name)
			for _, v := range w.Stored {
				ended += v.Runs
			}
		}
	}
	return func(yield func(uint64) bool) {
		credit := min(len(names), 64)
		if q.State != "" { // a merge may have to pass over every run
			credit += ended / stepsPerSeek
		}
		for seq := range m.searchAll(q.State, q.Before) {
			if q.Within(dag.NamespaceOf(m.entry(seq).workflow())) {
				if credit += missesPerHit; !yield(seq) {
					return
				}
			} else if credit--; credit < 0 {
				m.mergeHistories(names, q.State, seq, yield)
				return
			}
		}
	}
}

func (e Entry) workflow() string {
	if e.Run != nil {
		return e.Run.Workflow
	}
	return e.Gap.Workflow
}

func (m *Machine) mergeHistories(workflows []string, state dag.State, before uint64, yield func(uint64) bool) {
	var heads queue[string]
	advance := func(workflow string, below uint64) {
		if seq, ok := firstOf(m.searchWorkflow(workflow, state, below)); ok {
			heads.add(rank{seq: ^seq}, workflow) // the highest comes first
		}
	}
	for _, workflow := range workflows {
		advance(workflow, before)
	}
	for len(heads) > 0 && yield(^heads[0].rank.seq) {
		head := heads[0]
		workflow, seq := head.value, ^head.rank.seq
		heads.drop(&head)
		advance(workflow, seq)
	}
}
