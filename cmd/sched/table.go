package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/sched/tui/words"
)

type cell struct {
	text   string
	colour colour
}

func plain(text string) cell { return cell{text: text} }

// table aligns columns by the cells that their text takes on a terminal. Its
// last column is for free text, and is left out if no row has any.
type table struct{ rows [][]cell }

func newTable(headings ...string) *table {
	row := make([]cell, len(headings))
	for i, heading := range headings {
		row[i] = cell{heading, bold}
	}
	return &table{rows: [][]cell{row}}
}

func (t *table) add(row ...cell) {
	for i := range row {
		row[i].text = words.Clean(row[i].text)
	}
	t.rows = append(t.rows, row)
}

func (t *table) print(w *stream) {
	const gap, narrowest = 2, 24
	last := len(t.rows[0]) - 1
	widths, lastUsed := make([]int, last), false
	for n, row := range t.rows {
		for i := range widths {
			widths[i] = max(widths[i], widthOf(row[i].text))
		}
		lastUsed = lastUsed || n > 0 && row[last].text != ""
	}
	columns := w.width()
	room := columns
	for _, width := range widths {
		room -= width + gap
	}
	var line []byte
	for _, row := range t.rows {
		line = line[:0]
		for i, width := range widths {
			// An empty cell would shift the fields that awk or cut see.
			text := cmp.Or(row[i].text, "-")
			line = append(line, w.paint(row[i].colour, text)...)
			line = append(line, strings.Repeat(" ", width+gap-widthOf(text))...)
		}
		switch note := row[last]; {
		case !lastUsed:
		case w.terminal && room >= narrowest:
			line = append(line, w.paint(note.colour, strings.Join(wrap(note.text, room), "\n"+strings.Repeat(" ", columns-room)))...)
		default:
			line = append(line, w.paint(note.colour, note.text)...)
		}
		_, _ = w.Write(append(bytes.TrimRight(line, " "), '\n')) // flush returns the error
	}
}

// widthOf measures text that has no control characters.
func widthOf(text string) int {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return cells.StringWidth(text)
		}
	}
	return len(text)
}

// wrap breaks text at spaces. A word that is wider than width stays whole.
func wrap(text string, width int) []string {
	var lines []string
	start, end, used := 0, 0, 0
	for word := range strings.SplitAfterSeq(text, " ") {
		if used > 0 && used+cells.StringWidth(strings.TrimSuffix(word, " ")) > width {
			lines, start, used = append(lines, strings.TrimRight(text[start:end], " ")), end, 0
		}
		end, used = end+len(word), used+cells.StringWidth(word)
	}
	return append(lines, text[start:])
}

// field writes one line of a record, unless its value is empty.
func (w *stream) field(name, value string) {
	if value != "" {
		w.line("  " + w.paint(dim, fmt.Sprintf("%-10s", name)) + " " + words.Clean(value))
	}
}

// printList writes a list as JSON, as a table, or as a hint if it is empty.
func printList[T any](a *app, list []T, ifEmpty string, t *table, row func(T) []cell) error {
	switch {
	case a.json:
		return printJSON(a.out, orEmpty(list))
	case len(list) == 0:
		a.err.say("%s", ifEmpty)
		return nil
	}
	for _, item := range list {
		t.add(row(item)...)
	}
	t.print(a.out)
	return nil
}
