// Package tui is the terminal UI: a stack of pages over one agent's API, kept
// current by its stream of changes.
//
// Everything here belongs to Bubble Tea's goroutine. Requests run beside it and
// hand back a function for it to call.
package tui

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/term"
	"github.com/muesli/termenv"

	"example.com/sched/agent/api"
	"example.com/sched/agent/wait"
	_ "example.com/sched/tui/noquery" // for its init
)

// Options are the flags of `sched tui`.
type Options struct {
	// ReadOnly offers no key that changes anything.
	ReadOnly bool
}

// Run shows the UI until the user quits or ctx ends. It fails if no agent
// answers at the start; later it reconnects.
func Run(ctx context.Context, client *api.Client, opts Options) (err error) {
	// Frames are drawn in full colour, and reduced to the terminal's as a whole.
	lipgloss.SetColorProfile(termenv.ANSI256)
	terminal := &screen{in: os.Stdin, out: os.Stdout}
	a := newApp(ctx, client, terminal, opts)
	a.profile = max(colorprofile.Env(os.Environ()), colorprofile.ASCII)
	if os.Getenv("NO_COLOR") != "" {
		a.profile = colorprofile.ASCII
	}
	defer a.close()
	if err := a.connect(); err != nil {
		return err
	}
	if !term.IsTerminal(os.Stdin.Fd()) || !term.IsTerminal(os.Stdout.Fd()) {
		return &api.Error{Code: api.Invalid, Message: "the UI needs a terminal; over SSH use `ssh -t`, and in a script `sched list`"}
	}
	if err := terminal.open(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, terminal.close()) }()
	a.followSize()
	// A panic has to pass through the deferred close, or its text would vanish with the screen.
	_, err = tea.NewProgram(a, tea.WithContext(ctx), tea.WithoutRenderer(), tea.WithoutCatchPanics()).Run()
	if ctx.Err() != nil || errors.Is(err, tea.ErrInterrupted) {
		return nil
	}
	return cmp.Or(err, a.broken)
}

// followSize fits the UI to the window, now and whenever that changes.
func (a *app) followSize() {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	a.refit()
	a.workers.Go(func() {
		defer signal.Stop(resized)
		for {
			select {
			case <-resized:
				a.post(a.refit)
			case <-a.ctx.Done():
				return
			}
		}
	})
}

func (a *app) refit() { a.width, a.height = a.screen.measure() }

const reconnectEvery = 500 * time.Millisecond

// connect starts to follow the agent, and waits for the first answer.
func (a *app) connect() error {
	a.workers.Go(func() {
		for first := true; a.ctx.Err() == nil; first = false {
			err := a.watch(first)
			a.post(func() { a.lose(err) })
			wait.For(a.ctx, reconnectEvery)
		}
	})
	select {
	case first := <-a.inbox:
		first()
		return a.lost
	case <-a.ctx.Done():
		return nil
	}
}

// watch passes events on until the stream breaks. It reads the list of workflows
// between two events, so that no change is overwritten by an older list.
func (a *app) watch(first bool) error {
	ctx, cancel := context.WithCancelCause(a.ctx)
	defer cancel(nil)
	cancel(a.client.Watch(ctx, func(e api.Event) {
		var err error
		switch {
		case e.Reset && first:
			e.Workflows, err = a.listWithPreview(ctx, e)
		case e.Reset:
			e.Workflows, err = a.client.Workflows(ctx)
		}
		if first = false; err != nil {
			cancel(err)
		}
		if ctx.Err() == nil {
			a.post(func() { a.apply(e) })
		}
	}))
	return context.Cause(ctx)
}

// previewRows is more than a screen shows.
const previewRows = 200

// listWithPreview reads all workflows. If they are many, it has the top of the
// list shown while the rest is on its way.
func (a *app) listWithPreview(ctx context.Context, e api.Event) ([]api.Workflow, error) {
	head, err := a.client.SomeWorkflows(ctx, api.WorkflowQuery{Limit: previewRows})
	if err != nil || len(head) < previewRows {
		return head, err
	}
	last := head[len(head)-1].Name
	troubled, err := a.client.SomeWorkflows(ctx, api.WorkflowQuery{After: last, Attention: true})
	if err != nil {
		return nil, err
	}
	e.Workflows = slices.Concat(head, troubled)
	a.post(func() {
		a.apply(e)
		a.catalog.partial = true
	})
	rest, err := a.client.SomeWorkflows(ctx, api.WorkflowQuery{After: last})
	return append(head, rest...), err
}
