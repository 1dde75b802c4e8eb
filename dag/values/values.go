// Package values fills {{ name }} and ${NAME} into the text of a task, so that
// a value is data wherever it stands: in a command, a query, a URL, a header or
// a body. Check finds, before anything runs, the positions where it cannot be.
package values

import (
	"fmt"
	"slices"
	"strings"

	"example.com/sched/dag"
)

// Place is the kind of text that a value stands in.
type Place int

// The places. Text is for env values, stdin, child params, the DSN and for_each.
const (
	Text Place = iota
	Shell
	SQL
	URL
	Header
	Body
)

// Error is a fault in a text. Offset counts bytes from its start.
type Error struct {
	Offset  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Check returns the names that a text uses, each once, and its faults in order:
// unknown names and positions that cannot be made safe. Whether a param or an
// upstream task exists is left to the caller. The task may be nil.
func Check(place Place, text string, task *dag.Task) (names []string, errs []*Error) {
	if task == nil {
		task = &dag.Task{}
	}
	refs := scan(text, !task.Literal, place == URL || place == Body)
	seen := map[string]bool{}
	for _, r := range refs {
		if r.kind != valueRef {
			continue
		}
		if err := r.check(); err != nil {
			errs = append(errs, err)
		} else if !seen[r.name] {
			seen[r.name] = true
			names = append(names, r.name)
		}
	}

	var faults []*Error
	switch place {
	case Shell:
		_, _, faults = placeInShell(text, refs, task.Command())
	case SQL:
		faults = checkSQL(text, refs, task.SQL)
	case URL:
		faults = checkURL(text, refs)
	case Body:
		faults = checkBody(text, refs, task.HTTP)
	}
	errs = append(errs, faults...)
	// A name that is unknown needs no second complaint about where it stands.
	slices.SortStableFunc(errs, func(a, b *Error) int { return a.Offset - b.Offset })
	return names, slices.CompactFunc(errs, func(a, b *Error) bool { return a.Offset == b.Offset })
}

// FillText fills {{ }} with no escaping, and leaves ${ } alone.
func FillText(text string, v *dag.Values) (string, error) {
	return splice(text, scan(text, true, false), func(_ int, r ref) (string, error) { return r.value(v) })
}

// splice replaces each reference with what fill gives for it. What was filled
// in is never read again.
func splice(text string, refs []ref, fill func(i int, r ref) (string, error)) (string, error) {
	if len(refs) == 0 {
		return text, nil
	}
	var b strings.Builder
	b.Grow(len(text))
	at := 0
	for i, r := range refs {
		s, err := fill(i, r)
		if err != nil {
			return "", err
		}
		b.WriteString(text[at:r.start])
		b.WriteString(s)
		at = r.end
	}
	b.WriteString(text[at:])
	return b.String(), nil
}

// Filler fills the texts of one attempt. It remembers what each ${NAME} held,
// so that Hide and Mask can keep it out of errors and logs.
type Filler struct {
	task      *dag.Task
	values    *dag.Values
	lookupEnv func(string) (string, bool)
	filled    []dag.Pair
	hidden    *finder // of filled, once it is needed
}

// NewFiller returns the filler of one attempt.
func NewFiller(task *dag.Task, v *dag.Values, lookupEnv func(string) (string, bool)) *Filler {
	return &Filler{task: task, values: v, lookupEnv: lookupEnv}
}

func (f *Filler) scan(text string) []ref { return scan(text, !f.task.Literal, true) }

// resolve gives the text that a reference stands for, unescaped.
func (f *Filler) resolve(r ref) (string, error) {
	switch r.kind {
	case escapeRef:
		return "${", nil
	case envRef:
		s, ok := f.lookupEnv(r.name)
		if !ok {
			return "", fmt.Errorf("%s is not set: run `sched secret set %s`, set it in the agent's environment, or write $${ for a literal ${", r, r.name)
		}
		f.remember(r.name, s)
		return s, nil
	}
	return r.value(f.values)
}

// Header fills the value of a header.
func (f *Filler) Header(text string) (string, error) {
	return splice(text, f.scan(text), func(_ int, r ref) (string, error) {
		s, err := f.resolve(r)
		if strings.ContainsFunc(s, func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }) {
			return "", fmt.Errorf("%s holds a line break or another control character, which a header cannot carry", r)
		}
		return s, err
	})
}
