package sqltask

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/sched/dag"
	"example.com/sched/dag/values"
)

// The outputs that are not columns.
const (
	countKey  = "row_count"
	columnKey = "column"
)

// result keeps what later tasks want of the last set of rows, in bounded memory
// however many rows there are.
type result struct {
	wanted []string
	count  int64 // the rows that the last statement returned or changed

	names  []string
	first  []string // nil before the first row
	list   bool     // the first column is wanted
	column []byte   // its items as JSON, with a comma after each
	fault  error
}

// start begins a set of rows, which replaces the one before.
func (r *result) start(names []string) {
	*r = result{wanted: r.wanted, names: names, list: slices.Contains(r.wanted, columnKey)}
}

// add takes a row. cell gives a column as text, and is called only for those
// that are kept.
func (r *result) add(cell func(i int) []byte) {
	if r.count++; r.first == nil {
		r.first = make([]string, len(r.names))
		for _, key := range append([]string{countKey}, r.wanted...) {
			if i := r.index(key); i >= 0 {
				r.first[i] = string(cell(i))
			}
		}
	}
	if !r.list || r.fault != nil {
		return
	}
	switch item := cell(0); {
	case len(r.column)+len(item) > dag.MaxOutputBytes:
		r.fault = values.OutputTooLarge(columnKey)
	case !utf8.Valid(item):
		r.fault = values.CheckOutputs([]dag.Pair{{Name: columnKey, Value: string(item)}})
	default:
		r.column = append(r.column, `"`+values.JSONEscape(string(item))+`",`...)
	}
}

// index finds a column, in any letter case if none has exactly that name.
func (r *result) index(key string) int {
	if i := slices.Index(r.names, key); i >= 0 {
		return i
	}
	return slices.IndexFunc(r.names, func(name string) bool { return strings.EqualFold(name, key) })
}

func (r *result) outputs(log io.Writer) ([]dag.Pair, error) {
	if r.fault != nil {
		return nil, r.fault
	}
	outputs := []dag.Pair{{Name: countKey, Value: strconv.FormatInt(r.count, 10)}}
	// SELECT count(*) AS row_count means that count, not its one row.
	if i := r.index(countKey); i >= 0 && r.first != nil {
		outputs[0].Value = r.first[i]
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(r.wanted))) {
		switch i := r.index(key); {
		case key == countKey:
		case r.names == nil:
			fmt.Fprintf(log, "no output %q: no statement returns rows\n", key)
		case key == columnKey:
			outputs = append(outputs, dag.Pair{Name: key, Value: "[" + strings.TrimSuffix(string(r.column), ",") + "]"})
		case i < 0:
			fmt.Fprintf(log, "no output %q: the columns are %s\n", key, strings.Join(r.names, ", "))
		case r.first == nil:
			fmt.Fprintf(log, "no output %q: the query returned no row\n", key)
		default:
			outputs = append(outputs, dag.Pair{Name: key, Value: r.first[i]})
		}
	}
	if err := values.CheckOutputs(outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}
