package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/sched/agent/api"
	"example.com/sched/agent/wait"
)

// logReader prints the log of one attempt, each byte once. Between follow and
// halt it belongs to the goroutine that follow starts.
type logReader struct {
	printer *logPrinter
	query   api.LogQuery // Pos is how far it has got
	label   string
	tail    int // lines before the end to start at, or negative for all

	// unended holds a line for each stream until its newline comes.
	unended  []api.LogLine
	complete bool
	stop     func()
}

// follow prints the log as it grows, until halt. It leaves errors to drain,
// which meets them again if they last.
func (r *logReader) follow(ctx context.Context) {
	if r.stop != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	r.stop = func() { cancel(); <-stopped }
	go func() {
		defer close(stopped)
		var said string
		for ctx.Err() == nil && !r.complete {
			page, err := r.read(ctx, true)
			if page.Unavailable != "" && page.Unavailable != said {
				said = page.Unavailable
				r.printer.warn(fmt.Sprintf("the log of %s is out of reach for now: %s", r.label, said))
			}
			if r.printer.flush() != nil || err != nil || page.Unavailable != "" {
				wait.For(ctx, redial)
			}
		}
	}()
}

func (r *logReader) halt() {
	if r.stop != nil {
		r.stop()
		r.stop = nil
	}
}

// drain prints the rest of what has been written so far.
func (r *logReader) drain(ctx context.Context) error {
	for began := time.Now(); !r.complete; {
		page, err := r.read(ctx, false)
		if err != nil {
			return err
		}
		if page.Unavailable != "" {
			r.substitute(page)
			break
		}
		if n := len(page.Lines); n == 0 || !page.Ended && page.Lines[n-1].Time.After(began) {
			break
		}
	}
	for _, line := range r.unended {
		r.printer.print(r, line)
	}
	r.unended = nil
	return nil
}

// substitute shows the excerpt of a log that cannot be read.
func (r *logReader) substitute(page api.LogPage) {
	warning := fmt.Sprintf("the log of %s cannot be read: %s", r.label, page.Unavailable)
	if len(page.Lines) == 0 || r.query.Pos > 0 {
		r.printer.warn(warning)
		r.printer.incomplete = true
		return
	}
	r.printer.warn(warning + "; this is its replicated end")
	if r.tail >= 0 {
		page.Lines = page.Lines[max(0, len(page.Lines)-r.tail):]
	}
	for _, line := range page.Lines {
		r.take(line)
	}
}

// read prints the next page, unless the log is unavailable.
func (r *logReader) read(ctx context.Context, follow bool) (api.LogPage, error) {
	if r.tail >= 0 {
		if page, err := r.seekTail(ctx); err != nil || page.Unavailable != "" {
			return page, err
		}
	}
	q := r.query
	q.Wait, q.Limit = follow, api.MaxPage
	page, err := r.printer.client.JoinedLog(ctx, q)
	if err != nil || page.Unavailable != "" {
		return page, err
	}
	for _, line := range page.Lines {
		r.take(line)
		r.query.Pos = line.End
	}
	r.complete = page.Last || page.Ended && len(page.Lines) == 0
	return page, nil
}

// seekTail moves to the start of the last lines. It counts newlines, since a
// long line comes in pieces.
func (r *logReader) seekTail(ctx context.Context) (api.LogPage, error) {
	q := r.query
	q.Pos, q.Backward, q.Limit = api.LogEnd, true, min(r.tail+1, api.MaxPage)
	for left := r.tail; ; {
		page, err := r.printer.client.Log(ctx, q)
		if err != nil || page.Unavailable != "" {
			return page, err
		}
		for _, line := range slices.Backward(page.Lines) {
			if q.Pos == api.LogEnd || hasNewline(line) {
				if left--; left < 0 {
					r.query.Pos, r.tail = line.End, -1
					return page, nil
				}
			}
			q.Pos = line.Pos
		}
		if len(page.Lines) == 0 || q.Pos == 0 {
			r.tail = -1
			return page, nil
		}
	}
}

func hasNewline(line api.LogLine) bool { return bytes.HasSuffix(line.Text, []byte("\n")) }

// take prints some output as it is, unless the printer works by lines.
func (r *logReader) take(output api.LogLine) {
	if r.printer.exact() {
		r.printer.print(r, output)
		return
	}
	for output.Text = range bytes.Lines(output.Text) {
		r.takePiece(output)
	}
}

// takePiece holds a piece of a line until the line is whole.
func (r *logReader) takePiece(piece api.LogLine) {
	const longest = 2 << 20
	if i := slices.IndexFunc(r.unended, func(l api.LogLine) bool { return l.Stream == piece.Stream }); i >= 0 {
		piece.Time, piece.Text = r.unended[i].Time, append(r.unended[i].Text, piece.Text...)
		r.unended = slices.Delete(r.unended, i, i+1)
	}
	if hasNewline(piece) || len(piece.Text) > longest {
		r.printer.print(r, piece)
	} else {
		r.unended = append(r.unended, piece)
	}
}
