package tui

import (
	"context"
	"sync"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/colorprofile"

	"example.com/sched/agent/api"
)

// view is what fills the screen between the header and the hints.
type view interface {
	// refresh loads what the event may have changed. A view gets events only
	// while it is shown, and a Reset each time it comes into sight.
	refresh(api.Event)
	source() *loader
	draw(width, height int) []string
	// position is a few words on where the user is, such as "3/40".
	position() string
	// bindings are the view's own keys, which come before the common ones.
	bindings() []binding
	// subjects are what the common keys act on.
	subjects() []subject
	move(rows int)
	// click selects what is at a cell, and reports whether it already was.
	click(x, y int) bool
	// filter is given the text after "/" as it is typed, and then once as final.
	filter(text string, final bool)
	// unwind drops a filter or marks, and reports whether there were any.
	unwind() bool
}

// page is one level of the stack: the views of one thing, as tabs.
type page struct {
	title string
	tabs  []tab
	at    int
}

type tab struct {
	name string
	view view
}

// dialog lies over the view and takes every key.
type dialog interface {
	press(tea.KeyMsg)
	draw(width, height int) (title string, lines []string)
	hints() string
}

// display is where frames go.
type display interface {
	measure() (width, height int)
	paint(frame string) error
}

// app is the Bubble Tea model.
type app struct {
	Options
	client  *api.Client
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	inbox   chan func()

	catalog catalog
	status  api.Status
	lost    error // why there is no stream
	lostAt  time.Time

	stack   []*page
	dialog  dialog
	prompt  *prompt
	held    []tea.KeyMsg // typed before the screen that they are meant for arrived
	reading reading
	note    string
	noteEnd time.Time
	quit    bool

	clock
	screen        display
	broken        error // why the screen cannot be painted
	profile       colorprofile.Profile
	width, height int
	bodyTop       int
}

func newApp(ctx context.Context, client *api.Client, screen display, opts Options) *app {
	a := &app{Options: opts, client: client, screen: screen, inbox: make(chan func()), clock: newClock(), profile: colorprofile.ANSI256}
	a.ctx, a.cancel = context.WithCancel(ctx)
	a.stack = []*page{{tabs: []tab{
		{"Workflows", newWorkflows(a)}, {"Running", newRunning(a)}, {"Upcoming", newUpcoming(a)},
		{"Agents", newAgents(a)}, {"Pools", newPools(a)}, {"Alerts", newChannels(a)},
	}}}
	return a
}

func (a *app) close() {
	a.cancel()
	a.workers.Wait()
}

// post has Bubble Tea's goroutine call f.
func (a *app) post(f func()) {
	select {
	case a.inbox <- f:
	case <-a.ctx.Done():
	}
}

// next waits for an answer, or for the moment when the screen goes out of date.
func (a *app) next() tea.Msg {
	select {
	case f := <-a.inbox:
		return f
	case <-a.alarm.C:
		return func() {}
	case <-a.ctx.Done():
		return nil
	}
}

func (a *app) Init() tea.Cmd {
	a.broken = a.screen.paint(a.frame())
	return a.next
}

// View is empty, since Update paints.
func (a *app) View() string { return "" }

func (a *app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case func():
		msg()
		cmd = a.next
	case tea.KeyMsg:
		for _, key := range separate(msg) {
			if name := key.String(); name == "ctrl+c" || a.abandons(name) {
				a.held = nil
				a.press(key)
			} else {
				a.held = append(a.held, key)
				a.release()
			}
		}
	case tea.MouseMsg:
		a.mouse(msg)
	}
	a.release()
	if a.broken = a.screen.paint(a.frame()); a.quit || a.broken != nil {
		return a, tea.Quit
	}
	return a, cmd
}

// awaited reports whether the screen that the next key is meant for is on its way.
func (a *app) awaited() bool {
	if w, ok := a.dialog.(*waiting); ok {
		return w.keepKeys
	}
	if a.catalog.partial && a.lost == nil {
		return true
	}
	source := a.view().source()
	return a.dialog == nil && source.busy && !source.loaded && source.err == nil
}

// abandons reports whether a key gives up on the screen that is on its way. Keys
// typed while the UI starts are all kept.
func (a *app) abandons(key string) bool {
	return a.awaited() && !a.catalog.partial && (key == "esc" || key == "q" && a.dialog == nil)
}

func (a *app) release() {
	for len(a.held) > 0 && !a.awaited() {
		key := a.held[0]
		a.held = a.held[1:]
		a.press(key)
	}
}

func (a *app) apply(e api.Event) {
	a.lost = nil
	a.catalog.apply(e)
	if e.Status != nil {
		// What was read without a majority may have been out of date.
		e.Reset = e.Reset || e.Status.Writable && !a.status.Writable
		a.status = *e.Status
	}
	a.view().refresh(e)
}

func (a *app) lose(err error) {
	if a.lost == nil {
		a.lostAt = a.time()
	}
	a.lost = err
}

func (a *app) page() *page { return a.stack[len(a.stack)-1] }
func (a *app) view() view  { return a.page().tabs[a.page().at].view }

// everything is the event that has a view load all that it shows.
var everything = api.Event{Reset: true}

// show brings the top view up to date.
func (a *app) show() {
	a.reading.stop()
	a.view().refresh(everything)
}

func (a *app) push(title string, tabs ...tab) { a.open(&page{title: title, tabs: tabs}) }

func (a *app) open(p *page) {
	a.stack = append(a.stack, p)
	a.show()
}

func (a *app) back() {
	if !a.view().unwind() && len(a.stack) > 1 {
		a.stack[len(a.stack)-1] = nil
		a.stack = a.stack[:len(a.stack)-1]
		a.show()
	}
}

// home goes to a tab of the first page.
func (a *app) home(tab int) {
	clear(a.stack[1:])
	a.stack = a.stack[:1]
	a.stack[0].at = tab
	a.show()
}

func (a *app) turn(by int) {
	p := a.page()
	p.at = (p.at + by + len(p.tabs)) % len(p.tabs)
	a.show()
}

// say shows a line above the hints for a moment.
func (a *app) say(text string) { a.note, a.noteEnd = text, a.time().Add(5*time.Second) }

func (a *app) hush() { a.noteEnd = time.Time{} }
