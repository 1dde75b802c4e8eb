package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"example.com/sched/dag"
	"example.com/sched/tui/words"
)

// colour is the parameter of an SGR sequence. The empty one is plain.
type colour string

const (
	bold   colour = "1"
	dim    colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

var moods = map[words.Mood]colour{words.Quiet: dim, words.Good: green, words.Bad: red, words.Busy: cyan, words.Warn: yellow}

func colourOf(s dag.State) colour { return moods[words.Tone(s)] }

// cells measures text. It ignores the locale, since terminals draw symbols of
// ambiguous width in one cell.
var cells = &runewidth.Condition{StrictEmojiNeutral: true}

// screen buffers standard output and standard error in the order of writing,
// and keeps a line of progress below both. It is safe for concurrent use.
type screen struct {
	out, err *stream

	mu     sync.Mutex
	last   *stream // the only one with anything in its buffer
	live   string
	erased bool // the live line is not on the terminal
}

// stream is one half of a screen.
type stream struct {
	screen   *screen
	file     *os.File
	buffer   *bufio.Writer
	terminal bool
	coloured bool
}

func newScreen() *screen {
	s := &screen{erased: true}
	open := func(file *os.File) *stream {
		terminal := term.IsTerminal(int(file.Fd()))
		return &stream{screen: s, file: file, buffer: bufio.NewWriterSize(file, 32<<10), terminal: terminal,
			coloured: terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
	}
	s.out, s.err = open(os.Stdout), open(os.Stderr)
	s.last = s.err
	return s
}

// animated reports whether there can be a live line.
func (s *screen) animated() bool { return s.err.terminal && os.Getenv("TERM") != "dumb" }

// setLive sets the line of progress for the next flush. Empty text removes it.
func (s *screen) setLive(text string) {
	if !s.animated() {
		return
	}
	if text != "" {
		text = s.err.paint(cyan, cells.Truncate(words.Clean(text), s.err.width()-1, "…"))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if text != s.live {
		s.erase()
		s.live = text
	}
}

// put leaves errors in the buffers, from which flush returns them.
func (s *screen) put(to *stream, text string) { _, _ = s.turnTo(to).WriteString(text) }

func (s *screen) turnTo(to *stream) *bufio.Writer {
	if to != s.last {
		_ = s.last.buffer.Flush()
		s.last = to
	}
	return to.buffer
}

func (s *screen) erase() {
	if !s.erased {
		s.put(s.err, "\r\x1b[K")
		s.erased = true
	}
}

// flush shows all that was written, and reports whether any result was lost.
func (s *screen) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.erased && s.live != "" {
		s.put(s.err, s.live)
		s.erased = false
	}
	_ = s.err.buffer.Flush()
	return s.out.buffer.Flush()
}

func (s *screen) warn(text string) {
	s.err.line(s.err.paint(yellow, "warning:") + " " + words.Clean(text))
}

func (s *screen) notes(notes []string) {
	for _, note := range notes {
		s.err.line(s.err.paint(yellow, "note:") + " " + words.Clean(note))
	}
}

func (w *stream) print(text string) {
	w.screen.mu.Lock()
	defer w.screen.mu.Unlock()
	w.screen.erase()
	w.screen.put(w, text)
}

func (w *stream) Write(p []byte) (int, error) {
	w.screen.mu.Lock()
	defer w.screen.mu.Unlock()
	w.screen.erase()
	_, _ = w.screen.turnTo(w).Write(p) // flush returns the error
	return len(p), nil
}

func (w *stream) line(text string)                 { w.print(text + "\n") }
func (w *stream) linef(format string, args ...any) { w.line(fmt.Sprintf(format, args...)) }

// say writes a sentence that may hold a user's text.
func (w *stream) say(format string, args ...any) { w.line(words.Clean(fmt.Sprintf(format, args...))) }

// document writes a user's text exactly into a pipe, and safely onto a terminal.
func (w *stream) document(text string) {
	if w.terminal {
		w.indented("", text)
	} else {
		w.print(text)
	}
}

func (w *stream) indented(indent, text string) {
	for line := range strings.Lines(text) {
		w.line(indent + w.logText([]byte(line)))
	}
}

// logText is a line of a task's output made safe, in colour if colour is on.
func (w *stream) logText(line []byte) string {
	if w.coloured {
		return words.CleanLog(line)
	}
	return words.Clean(words.CleanLog(line))
}

func (w *stream) paint(c colour, text string) string {
	if !w.coloured || c == "" || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func (w *stream) width() int {
	if width, _, err := term.GetSize(int(w.file.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// state is a state's name, after its glyph on a terminal.
func (w *stream) state(s dag.State) cell {
	if w.terminal {
		return cell{words.Glyph(s) + " " + string(s), colourOf(s)}
	}
	return cell{text: string(s)}
}

// when is relative on a terminal and RFC 3339 in a pipe.
func (w *stream) when(t *time.Time) string {
	switch {
	case t == nil || t.IsZero():
		return ""
	case w.terminal:
		return words.Ago(*t, time.Now())
	}
	return t.Format(time.RFC3339)
}

// instant is a tick, in the zone that it comes in.
func (w *stream) instant(t time.Time) string {
	if w.terminal {
		return t.Format(time.DateTime)
	}
	return t.Format(time.RFC3339)
}

// took is the length of something that may not have ended, or even begun.
func took(start, end *time.Time) string {
	switch {
	case start == nil:
		return ""
	case end == nil:
		return words.Took(time.Since(*start))
	}
	return words.Took(end.Sub(*start))
}

func printJSON[T any](w *stream, value T) error {
	if err := json.MarshalWrite(w, value, jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.WithIndent("  ")); err != nil {
		return err
	}
	w.line("")
	return nil
}

// orEmpty makes a list that JSON writes as [] and never as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
