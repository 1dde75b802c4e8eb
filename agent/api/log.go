package api

import (
	"time"

	"example.com/sched/dag"
)

// LogQuery selects lines of one attempt's log. Positions are those of LogLine.
type LogQuery struct {
	Run     string `json:"run"`
	Task    string `json:"task"`              // a task, or a copy such as "scan[3]"
	Attempt int    `json:"attempt,omitempty"` // 0 is the last
	// Pos is where to read from; with Backward, the lines before it are read.
	Pos      int64 `json:"pos,omitempty"`
	Backward bool  `json:"backward,omitempty"`
	Limit    int   `json:"limit,omitempty"` // 0 is 1,000; a page also ends at about 1 MiB
	// Search, if set, returns only the nearest line that holds this text.
	Search string `json:"search,omitempty"`
	// Wait holds a forward read until there is a line or the attempt has ended.
	Wait bool `json:"wait,omitempty"`
}

// LogEnd is a position past the end of every log.
const LogEnd int64 = 1 << 52

// LogPage is a stretch of a log, oldest line first.
type LogPage struct {
	Run     string    `json:"run"`
	Task    string    `json:"task"`
	Attempt int       `json:"attempt"`
	Agent   string    `json:"agent"`
	State   dag.State `json:"state"`
	Lines   []LogLine `json:"lines"`
	// Ended says that the attempt had ended before the read, so that an empty
	// forward page is the end of the log.
	Ended bool `json:"ended"`
	// Last says that a joined page is known to reach that end.
	Last bool `json:"last,omitempty"`
	// Unavailable says why the log cannot be read. Lines then holds the
	// replicated excerpt, if there is one.
	Unavailable string `json:"unavailable,omitempty"`
}

// LogLine is a line, or a piece of one that is very long or not yet ended. In a
// joined page it holds all the lines that were written at once.
type LogLine struct {
	Pos    int64     `json:"pos"`
	End    int64     `json:"end"` // where the next line starts
	Time   time.Time `json:"time"`
	Stream string    `json:"stream"` // stdout, stderr, or sched for a note
	Text   []byte    `json:"text"`   // as written, with its newline if it had one
}
