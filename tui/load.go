package tui

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/sched/agent/api"
	"example.com/sched/agent/wait"
)

const (
	requestTimeout = 30 * time.Second
	// leastRest is the pause between two loads of the same thing.
	leastRest = 25 * time.Millisecond
)

// request calls get in the background, and then use on the UI's goroutine.
func request[T any](a *app, get func(context.Context) (T, error), use func(T, error)) {
	a.workers.Go(func() {
		ctx, cancel := context.WithTimeout(a.ctx, requestTimeout)
		defer cancel()
		answer, err := get(ctx)
		a.post(func() { use(answer, err) })
	})
}

// loader keeps to one request at a time, and rests after each for as long as it
// took, so that a storm of events costs the agent little.
type loader struct {
	busy, loaded bool
	overtaken    bool // something changed while the request was out
	err          error
	restUntil    time.Time
}

func (l *loader) source() *loader { return l }

// load fetches a view's data. If a request is already out, it calls again when
// that is back.
func load[T any](a *app, l *loader, again func(), get func(context.Context) (T, error), use func(T)) {
	if l.busy {
		l.overtaken = true
		return
	}
	l.busy = true
	rest, took := time.Until(l.restUntil), time.Duration(0)
	request(a, func(ctx context.Context) (T, error) {
		wait.For(ctx, rest)
		defer func(start time.Time) { took = time.Since(start) }(time.Now())
		return get(ctx)
	}, func(answer T, err error) {
		l.busy, l.err, l.restUntil = false, err, time.Now().Add(min(max(took, leastRest), time.Second))
		if err == nil {
			use(answer)
			l.loaded = true
		}
		if l.overtaken {
			l.overtaken = false
			again()
		}
	})
}

// catalog is every workflow's row, kept current by the stream.
type catalog struct {
	byName    map[string]*api.Workflow
	sorted    []*api.Workflow
	attention int
	partial   bool // it has only the top of the list so far
}

func (c *catalog) apply(e api.Event) {
	reorder := e.Reset || len(e.Deleted) > 0
	if e.Reset {
		c.byName, c.partial = make(map[string]*api.Workflow, len(e.Workflows)), false
	}
	for _, name := range e.Deleted {
		delete(c.byName, name)
	}
	for i, w := range e.Workflows {
		if known := c.byName[w.Name]; known != nil {
			*known = w
		} else {
			c.byName[w.Name], reorder = &e.Workflows[i], true
		}
	}
	if reorder {
		c.sorted = slices.SortedFunc(maps.Values(c.byName), func(a, b *api.Workflow) int { return strings.Compare(a.Name, b.Name) })
	}
	c.attention = 0
	for _, w := range c.sorted {
		if w.Attention != "" {
			c.attention++
		}
	}
}

// workflowOf returns the name in the id of a run or a backfill.
func workflowOf(id string) string { return id[:max(strings.LastIndexByte(id, '@'), 0)] }

// touches reports whether an event may have changed a workflow or its runs.
func touches(e api.Event, workflow string) bool {
	return e.Reset ||
		slices.ContainsFunc(e.Workflows, func(w api.Workflow) bool { return w.Name == workflow }) ||
		slices.ContainsFunc(e.Runs, func(id string) bool { return workflowOf(id) == workflow })
}
