package tui_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"example.com/sched/test/harness"
)

// terminal is the UI on a bare pseudo-terminal, which adds no delay of its own.
type terminal struct {
	b      *testing.B
	cmd    *exec.Cmd
	tty    *os.File
	output chan []byte
}

func startTerminal(b *testing.B, a *harness.Agent) *terminal {
	t := &terminal{b: b, cmd: a.Command("tui"), output: make(chan []byte, 1024)}
	t.cmd.Env = append(t.cmd.Env, "TERM=xterm-256color", "NO_COLOR=")
	var err error
	if t.tty, err = pty.StartWithSize(t.cmd, &pty.Winsize{Rows: 50, Cols: 160}); err != nil {
		b.Fatal(err)
	}
	go func() {
		defer close(t.output)
		for buffer := make([]byte, 64<<10); ; {
			n, err := t.tty.Read(buffer)
			if err != nil {
				return
			}
			t.output <- bytes.Clone(buffer[:n])
		}
	}()
	b.Cleanup(t.close)
	return t
}

// startLoaded returns once the UI has all workflows.
func startLoaded(b *testing.B, a *harness.Agent) *terminal {
	t := startTerminal(b, a)
	t.await("flow-0007")
	t.awaitAllRows()
	return t
}

// awaitAllRows opens and closes the help, since keys wait for the whole list.
func (t *terminal) awaitAllRows() {
	t.press("?", "Keys")
	t.send("\x1b")
}

func (t *terminal) close() {
	_ = t.cmd.Process.Kill() // it may be closed already
	for range t.output {
	}
	_, _ = t.cmd.Wait(), t.tty.Close()
}

// await reads until text has been drawn; with none, until anything has.
func (t *terminal) await(text string) {
	var drawn []byte
	for deadline := time.After(harness.Patience); len(drawn) == 0 || !bytes.Contains(drawn, []byte(text)); {
		select {
		case more, ok := <-t.output:
			if drawn = append(drawn, more...); !ok {
				t.b.Fatalf("the UI ended with %q", drawn)
			}
		case <-deadline:
			t.b.Fatalf("%q is not in %q", text, drawn)
		}
	}
}

// rest waits until the UI neither draws nor waits for an answer.
func (t *terminal) rest() {
	for loading := false; ; {
		quiet := 40*time.Millisecond + rand.N(10*time.Millisecond)
		if loading {
			quiet = time.Second
		}
		select {
		case drawn, open := <-t.output:
			if loading = bytes.Contains(drawn, []byte("Loading…")); !open {
				return
			}
		case <-time.After(quiet):
			return
		}
	}
}

// timed lets the screen come to rest, and returns how long after act it shows text.
func (t *terminal) timed(act func() error, text string) time.Duration {
	t.rest()
	start := time.Now()
	if err := act(); err != nil {
		t.b.Fatal(err)
	}
	t.await(text)
	return time.Since(start)
}

func (t *terminal) press(keys, text string) time.Duration {
	return t.timed(func() error { _, err := t.tty.WriteString(keys); return err }, text)
}

// send presses keys that need not change the screen.
func (t *terminal) send(keys string) {
	if _, err := t.tty.WriteString(keys); err != nil {
		t.b.Fatal(err)
	}
	t.rest()
}

func (t *terminal) peakMiB() float64 {
	return t.number(fmt.Sprintf("/proc/%d/status", t.cmd.Process.Pid), "VmHWM:") / 1024
}

// cpu is the time that all threads have spent running.
func (t *terminal) cpu() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", t.cmd.Process.Pid))
	for _, path := range threads {
		total += time.Duration(t.number(path, ""))
	}
	return total
}

// number reads what follows a label in a file.
func (t *terminal) number(path, label string) (n float64) {
	data, err := os.ReadFile(path)
	if err == nil {
		_, after, _ := strings.Cut(string(data), label)
		_, err = fmt.Sscan(after, &n)
	}
	if err != nil {
		t.b.Fatal(err)
	}
	return n
}
