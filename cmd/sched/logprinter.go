package main

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"example.com/sched/agent/api"
	"example.com/sched/tui/words"
)

// logPrinter lays out the output of attempts. Several readers may print at once.
type logPrinter struct {
	*app
	prefixed   bool // each line starts with its task
	headed     bool // each log starts with a heading on standard error
	split      bool // only a task's standard output goes to ours
	timestamps bool
	tail       int // for the readers made from now on; negative for all

	incomplete bool // some log could not be read

	mu      sync.Mutex
	width   int // of the prefix
	last    *logReader
	midLine bool
}

// widen makes room in the prefix for a label, within reason.
func (p *logPrinter) widen(label string) { p.width = max(p.width, min(cells.StringWidth(label), 24)) }

func (p *logPrinter) reader(run, prefix string, key attemptKey) *logReader {
	return &logReader{printer: p, label: words.Clean(prefix + key.task), tail: p.tail,
		query: api.LogQuery{Run: run, Task: key.task, Attempt: key.number}}
}

// exact reports whether bytes go out just as they were written.
func (p *logPrinter) exact() bool { return !p.out.terminal && !p.prefixed && !p.timestamps && !p.json }

// jsonLine is a line of `sched logs --json`.
type jsonLine struct {
	Run     string    `json:"run"`
	Task    string    `json:"task"`
	Attempt int       `json:"attempt"`
	Time    time.Time `json:"time"`
	Stream  string    `json:"stream"`
	Text    string    `json:"text"`
}

func (p *logPrinter) print(from *logReader, line api.LogLine) {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := bytes.TrimSuffix(line.Text, []byte("\n"))
	if q := from.query; p.json {
		_ = json.NewEncoder(p.out).Encode(jsonLine{q.Run, q.Task, q.Attempt, line.Time, line.Stream, string(text)})
		return
	}
	if p.midLine && (from != p.last || line.Stream == "sched") {
		p.out.line("")
	}
	if p.headed && from != p.last {
		p.err.line(p.err.paint(bold, fmt.Sprintf("==> %s (attempt %d)", from.label, from.query.Attempt)))
	}
	p.last = from
	if p.exact() {
		p.out.print(string(line.Text))
		p.midLine = !hasNewline(line)
		return
	}

	w, start := p.out, ""
	if p.split && line.Stream != "stdout" {
		w = p.err
	}
	if p.timestamps {
		start = w.paint(dim, line.Time.Local().Format("2006-01-02T15:04:05.000Z07:00")) + " "
	}
	if p.prefixed {
		p.widen(from.label)
		start += w.paint(cyan, cells.FillRight(from.label, p.width)+" |") + " "
	}
	if w.terminal {
		w.line(start + w.logText(text))
	} else {
		w.line(start + string(text))
	}
}
