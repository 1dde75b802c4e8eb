package values

import (
	"io"
	"net/url"
	"slices"
	"strings"

	"example.com/sched/dag"
)

// MinHidden is the shortest value that is masked. Masking "1" or "eu" would
// garble a log and, by what it garbles, give the value away.
const MinHidden = 4

// remember notes a filled ${NAME}.
func (f *Filler) remember(name, value string) {
	if p := (dag.Pair{Name: name, Value: value}); !slices.Contains(f.filled, p) {
		f.filled, f.hidden = append(f.filled, p), nil
	}
}

// secretParts is a value with those of its parts that are secret by themselves,
// since servers and drivers quote parts.
func secretParts(value string) []string {
	parts := []string{value}
	for line := range strings.Lines(value) { // a key in PEM is often printed line by line
		if line = strings.TrimSpace(line); len(line) >= 4*MinHidden {
			parts = append(parts, line)
		}
	}
	if u, err := url.Parse(value); err == nil && u.Host != "" {
		password, _ := u.User.Password()
		parts = append(parts, password, u.Query().Get("password"))
		if len(u.RequestURI()) >= 4*MinHidden {
			parts = append(parts, u.RequestURI())
		}
	}
	return slices.DeleteFunc(parts, func(part string) bool { return len(part) < MinHidden })
}

// secrets returns nil if there is nothing to hide.
func (f *Filler) secrets() *finder {
	if f.hidden == nil {
		var list []secret
		for _, p := range f.filled {
			name := "${" + p.Name + "}"
			for _, part := range secretParts(p.Value) {
				for _, form := range []string{part, percentEncode(part), JSONEscape(part)} {
					list = append(list, secret{[]byte(form), name})
				}
			}
		}
		f.hidden = newFinder(list)
	}
	return f.hidden
}

// Hide puts ${NAME} back wherever s holds what was filled in for it.
func (f *Filler) Hide(s string) string {
	if f.secrets() == nil {
		return s
	}
	var b strings.Builder
	m := mask{w: &b, secrets: f.secrets()}
	_ = m.pass([]byte(s), false) // a Builder takes every write
	return b.String()
}

// Mask is Hide for a stream, also where a value is split between writes. It
// holds back only what may be the start of a value, until Close.
func (f *Filler) Mask(w io.Writer) io.WriteCloser { return &mask{w: w, secrets: f.secrets()} }

type mask struct {
	w         io.Writer
	secrets   *finder
	held, out []byte
}

func (m *mask) Write(p []byte) (int, error) {
	switch {
	case m.secrets == nil:
		return m.w.Write(p)
	case len(m.held) == 0:
		return len(p), m.pass(p, true)
	}
	m.held = append(m.held, p...)
	return len(p), m.pass(m.held, true)
}

func (m *mask) Close() error {
	if len(m.held) == 0 {
		return nil
	}
	return m.pass(m.held, false)
}

// pass writes text with its secrets replaced, and holds the end of it if more
// text could make that a secret.
func (m *mask) pass(text []byte, more bool) (err error) {
	at, found := m.secrets.next(text, more)
	out := text[:at]
	if found != nil {
		for m.out = m.out[:0]; found != nil; at, found = m.secrets.next(text, more) {
			m.out = append(append(m.out, text[:at]...), found.name...)
			text = text[at+len(found.text):]
		}
		m.out = append(m.out, text[:at]...)
		out = m.out
	}
	if len(out) > 0 {
		_, err = m.w.Write(out)
	}
	m.held = append(m.held[:0], text[at:]...)
	return err
}

// Fault makes an error into one line that holds no filled ${NAME}. errors.Is
// still sees the cause.
func (f *Filler) Fault(err error) error {
	if err == nil {
		return nil
	}
	return &hiddenError{strings.Join(strings.Fields(f.Hide(err.Error())), " "), err}
}

type hiddenError struct {
	line  string
	cause error
}

func (e *hiddenError) Error() string { return e.line }
func (e *hiddenError) Unwrap() error { return e.cause }
