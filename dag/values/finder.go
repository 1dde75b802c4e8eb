package values

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// gram is how many bytes one probe of a text reads. No secret is shorter.
	gram = MinHidden
	// maxStride is the bits of an entry in finder.offsets.
	maxStride = 16
	// maxTableBits keeps that table in the processor's cache.
	maxTableBits = 17
)

// secret is a text to hide, and what stands for it.
type secret struct {
	text []byte
	name string
}

// finder looks for any number of secrets in one pass. It probes a text at a
// stride short enough to land in every secret, and compares only where the probe
// reads as some secret does. Unlike an automaton it costs next to nothing to
// build, which each attempt does anew.
type finder struct {
	sorted []secret
	stride int
	// offsets has, for the hash of a gram, a bit for each offset below stride at
	// which a secret holds it.
	offsets []uint16
	shift   int
	starts  [256]bool // the first bytes of the secrets
}

// newFinder returns nil for an empty list. Of equal texts, the first gives the name.
func newFinder(list []secret) *finder {
	if len(list) == 0 {
		return nil
	}
	slices.SortStableFunc(list, func(a, b secret) int { return bytes.Compare(a.text, b.text) })
	f := &finder{sorted: slices.CompactFunc(list, func(a, b secret) bool { return bytes.Equal(a.text, b.text) }), stride: maxStride}
	for _, s := range f.sorted {
		f.stride, f.starts[s.text[0]] = min(f.stride, len(s.text)-gram+1), true
	}
	size := min(bits.Len(uint(len(f.sorted)))+10, maxTableBits)
	f.offsets, f.shift = make([]uint16, 1<<size), 32-size
	for _, s := range f.sorted {
		for offset := range f.stride {
			f.offsets[f.hash(s.text[offset:])] |= 1 << offset
		}
	}
	return f
}

func (f *finder) hash(text []byte) uint32 {
	const goldenRatio = 0x9e3779b1
	return binary.LittleEndian.Uint32(text) * goldenRatio >> (f.shift & 31)
}

// next returns the first secret in text, the longest if several start there.
// Without one, at is where the text ends or, if more is to come, where a secret
// may have begun.
func (f *finder) next(text []byte, more bool) (at int, found *secret) {
	probe := f.skip(text, f.stride-1)
	for ; probe+gram <= len(text); probe = f.skip(text, probe+f.stride) {
		for offsets := f.offsets[f.hash(text[probe:])]; offsets != 0; {
			offset := bits.Len16(offsets) - 1
			offsets &^= 1 << offset
			if found, open := f.match(text[probe-offset:], more); found != nil || open {
				return probe - offset, found
			}
		}
	}
	// What no probe covers is too short for a whole secret.
	for at = probe - f.stride + 1; more && at < len(text); at++ {
		if _, open := f.match(text[at:], more); open {
			return at, nil
		}
	}
	return len(text), nil
}

// skip returns the next probe that may lie in a secret, or the first past the text.
func (f *finder) skip(text []byte, probe int) int {
	offsets, stride := f.offsets, f.stride
	for probe+gram <= len(text) && offsets[f.hash(text[probe:probe+gram:probe+gram])] == 0 {
		probe += stride
	}
	return probe
}

// match returns the longest secret that text starts with, unless more text could
// complete a longer one, which open reports.
func (f *finder) match(text []byte, more bool) (found *secret, open bool) {
	if !f.starts[text[0]] {
		return nil, false
	}
	before := f.upTo(text)
	if more && before < len(f.sorted) && bytes.HasPrefix(f.sorted[before].text, text) {
		return nil, true
	}
	// A secret that starts text also starts everything that sorts between the two.
	for ; before > 0; before = f.upTo(text) {
		s := &f.sorted[before-1]
		if bytes.HasPrefix(text, s.text) {
			return s, false
		}
		shared := 0
		for text[shared] == s.text[shared] {
			shared++
		}
		if text = text[:shared]; shared < gram {
			break
		}
	}
	return nil, false
}

// upTo counts the secrets that do not sort after text.
func (f *finder) upTo(text []byte) int {
	n, equal := slices.BinarySearchFunc(f.sorted, text, func(s secret, text []byte) int { return bytes.Compare(s.text, text) })
	if equal {
		n++
	}
	return n
}
