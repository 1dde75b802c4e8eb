package state

import (
	"fmt"
	"slices"
	"strings"
)

// formats has an entry for each format, oldest first, which reports whether a
// command uses anything that came with it. A change that an older sched would
// drop or misread takes a new entry, and what it changes in the handling of
// older commands must depend on meta.Format.
var formats = [...]func(*Command) bool{
	func(*Command) bool { return true },
	func(c *Command) bool {
		return c.Ticks != nil && slices.ContainsFunc(c.Ticks.Due, func(d Due) bool { return d.Ahead != 0 })
	},
}

// Format is the newest that this program knows, of commands, snapshots, backups
// and the data folder. A cluster starts at firstFormat and moves on once all
// its agents know a later one, so all can read whatever any of them writes.
const Format = len(formats)

const (
	firstFormat = 1
	// FormatAhead brought ticks that are committed ahead, and FormatTail the tail of the log.
	FormatAhead = 2
	FormatTail  = 2
)

// needs is the oldest format that can express the command.
func (c *Command) needs() int {
	format := Format
	for !formats[format-1](c) {
		format--
	}
	return format
}

// Stamp gives a command its Format, or refuses it if an agent might not know that.
func (m *Machine) Stamp(c *Command) error {
	if c.Format = c.needs(); c.Format == firstFormat {
		return nil
	}
	return m.View(func(r *Reader) error {
		if c.Format <= r.Format() {
			return nil
		}
		return refuse(Conflict, "this needs format %d, which is used once every agent knows it; upgrade sched on %s",
			c.Format, strings.Join(r.Before(c.Format), ", "))
	})
}

// upgrade follows a change of the agents, and puts in force what all of them know.
func (m *Machine) upgrade() {
	var known []int
	for _, a := range m.agents {
		if !a.Removed {
			known = append(known, a.Format)
		}
	}
	if len(known) > 0 {
		m.meta.Format = max(m.meta.Format, slices.Min(known))
	}
	if m.meta.Format > Format && m.store.err == nil {
		m.store.err = &newerError{m.meta.Format}
	}
}

// CheckFormat refuses the format of a newer sched. what names the thing that has it.
func CheckFormat(what string, format int) error {
	if format <= Format {
		return nil
	}
	return fmt.Errorf("%s was written by a newer sched (format %d; this one knows %d), and was left as it is; upgrade sched", what, format, Format)
}

// Format is the one in force.
func (r *Reader) Format() int { return r.m.meta.Format }

// Before names the members that do not know a format.
func (r *Reader) Before(format int) (names []string) {
	for _, a := range r.m.agents {
		if !a.Removed && a.Format < format {
			names = append(names, a.Name)
		}
	}
	return names
}
