package state

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"

	"example.com/sched/dag"
	"example.com/sched/dag/access"
)

// Deed is one entry of the audit trail.
type Deed struct {
	Seq   uint64       `json:"seq"`
	At    dag.Instant  `json:"at"`
	Actor access.Actor `json:"actor"`
	// Action is the command as a person types it, such as "trigger" or "secret set".
	Action string `json:"action"`
	// Namespace is access.Cluster for what belongs to none.
	Namespace string `json:"namespace,omitempty"`
	Subject   string `json:"subject,omitempty"`
	Detail    string `json:"detail,omitempty"`
}

// Note records in the audit trail something that changes no state, such as making a token.
type Note struct {
	Action string `json:"action"`
	Detail string `json:"detail,omitempty"`
}

// TrimTrail drops the oldest entries of the audit trail that are older than
// Before, at most TrimMost of them.
type TrimTrail struct {
	Before dag.Instant `json:"before"`
}

// TrimMost keeps one TrimTrail quick.
const TrimMost = 5000

// maxDetailRunes bounds an entry, whatever the command held.
const maxDetailRunes = 500

// record enters a command that has been carried out, if someone asked for it.
func (m *Machine) record(c *Command) {
	if c.Actor.Name == "" {
		return
	}
	for _, d := range m.deeds(c) {
		m.meta.LastDeed++
		d.Seq, d.At, d.Actor = m.meta.LastDeed, m.now, c.Actor
		if runes := []rune(d.Detail); len(runes) > maxDetailRunes {
			d.Detail = string(runes[:maxDetailRunes]) + "…"
		}
		m.store.put(trailBucket, numbered(d.Seq), Encode(&d))
		m.store.put(trailByNamespace, named(d.Namespace).number(d.Seq), present)
	}
}

func (m *Machine) trimTrail(c *TrimTrail) error {
	var old []*Deed
	for _, data := range m.store.ascend(trailBucket, nil, nil) {
		d := decodeStored[Deed](m.store, data)
		if d.At >= c.Before || len(old) == TrimMost {
			break
		}
		old = append(old, d)
	}
	for _, d := range old {
		m.store.delete(trailBucket, numbered(d.Seq))
		m.store.delete(trailByNamespace, named(d.Namespace).number(d.Seq))
	}
	return nil
}

// TrailStart is the time of the oldest entry of the audit trail, or zero if it is empty.
func (r *Reader) TrailStart() dag.Instant {
	for _, data := range r.m.store.ascend(trailBucket, nil, nil) {
		return decodeStored[Deed](r.m.store, data).At
	}
	return 0
}

// trailStride is the most entries that Trail passes over in a row, so that its
// caller gets the chance to stop.
const trailStride = 512

// Trail yields the audit trail of one namespace, or with access.Cluster all of
// it, newest first. Unless before is 0, it starts below that Seq. It passes over
// most of the entries that lack one of the texts, without decoding them.
func (r *Reader) Trail(namespace string, before uint64, texts ...string) iter.Seq[*Deed] {
	return func(yield func(*Deed) bool) {
		index, prefix := trailBucket, key(nil)
		if namespace != access.Cluster {
			index, prefix = trailByNamespace, named(namespace)
		}
		passed := 0
		for k, data := range r.m.store.descend(index, prefix, prefix.number(cmp.Or(before, math.MaxUint64))) {
			if index != trailBucket {
				data = r.m.store.get(trailBucket, numbered(k.last()))
			}
			if data == nil {
				panic(errMissing)
			}
			lacks := func(text string) bool { return !bytes.Contains(data, []byte(text)) }
			if passed++; passed < trailStride && slices.ContainsFunc(texts, lacks) {
				continue
			}
			if passed = 0; !yield(decodeStored[Deed](r.m.store, data)) {
				return
			}
		}
	}
}
