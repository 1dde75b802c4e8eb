package httptask

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/sched/dag"
	"example.com/sched/dag/values"
)

// The outputs that are not fields of the response.
const (
	statusKey = "status"
	bodyKey   = "body"
)

const (
	// maxJSON is the largest response from which fields are taken.
	maxJSON = 32 << 20
	// maxErrorPage is how much is read of a response with the wrong status.
	maxErrorPage = 1 << 20
)

// read copies the body to the log, and keeps it only if an output needs it.
func (a *attempt) read(body io.Reader, wanted []string) ([]byte, error) {
	log := &lineEnder{w: a.log}
	defer log.end()

	var kept bytes.Buffer
	var err, tooLarge error
	limit := 0
	switch {
	case slices.Contains(wanted, bodyKey):
		limit, tooLarge = dag.MaxOutputBytes, values.OutputTooLarge(bodyKey)
	case slices.ContainsFunc(wanted, func(key string) bool { return key != statusKey }):
		limit, tooLarge = maxJSON, fmt.Errorf("the response is over %d MiB, the most that fields are read from; ask for less", maxJSON>>20)
	}
	if limit == 0 {
		_, err = io.Copy(log, body)
	} else {
		_, err = kept.ReadFrom(io.TeeReader(io.LimitReader(body, int64(limit)+1), log))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the response broke off: %w", err)
	case kept.Len() > limit:
		return nil, tooLarge
	}
	return kept.Bytes(), nil
}

// lineEnder lets what follows a body start on a line of its own. A log that
// cannot be written does not fail a request that the server has acted on.
type lineEnder struct {
	w    io.Writer
	open bool
}

func (l *lineEnder) Write(p []byte) (int, error) {
	if len(p) > 0 {
		l.open = p[len(p)-1] != '\n'
		_, _ = l.w.Write(p)
	}
	return len(p), nil
}

func (l *lineEnder) end() {
	if l.open {
		fmt.Fprintln(l.w)
	}
}

// pick returns the wanted outputs that the body holds.
func (a *attempt) pick(body []byte, wanted []string) []dag.Pair {
	var outputs []dag.Pair
	root := &node{raw: bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(wanted))) {
		var value string
		switch key {
		case statusKey:
			continue
		case bodyKey:
			value = string(body)
		default:
			field := root.find(key)
			if path, ok := strings.CutPrefix(key, bodyKey+"."); ok && field == nil {
				field = root.find(path)
			}
			if field == nil {
				fmt.Fprintf(a.log, "no output %q: the response is not JSON with such a field\n", key)
				continue
			}
			value = field.text()
		}
		hidden := a.filler.Hide(value)
		if hidden != value {
			fmt.Fprintf(a.log, "output %q repeats a value from the environment, and is stored with its name instead\n", key)
		}
		outputs = append(outputs, dag.Pair{Name: key, Value: hidden})
	}
	return outputs
}
