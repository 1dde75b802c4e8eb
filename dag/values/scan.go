package values

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

type refKind int

const (
	valueRef  refKind = iota // {{ name }}
	envRef                   // ${NAME}
	escapeRef                // $${
)

// ref is a stretch of text that filling replaces.
type ref struct {
	kind       refKind
	start, end int
	name       string
	filter     string
}

func (r ref) String() string {
	switch {
	case r.kind != valueRef:
		return "${" + r.name + "}"
	case r.filter != "":
		return "{{ " + r.name + " | " + r.filter + " }}"
	}
	return "{{ " + r.name + " }}"
}

// fault is an error that starts with the reference.
func (r ref) fault(format string, args ...any) *Error {
	return &Error{Offset: r.start, Message: r.String() + " " + fmt.Sprintf(format, args...)}
}

// scan finds {{ name }}, ${NAME} or both, in one pass.
func scan(text string, values, env bool) []ref {
	var refs []ref
	// Each mark is searched for by itself, which passes over the braces of JSON.
	next := func(wanted bool, mark string, from int) int {
		if wanted {
			if n := strings.Index(text[from:], mark); n >= 0 {
				return from + n
			}
		}
		return len(text)
	}
	for i, braces, dollar := 0, -1, -1; ; {
		if braces < i {
			braces = next(values, "{{", i)
		}
		if dollar < i {
			dollar = next(env, "$", i)
		}
		var r ref
		var ok bool
		switch i = min(braces, dollar); i {
		case len(text):
			return refs
		case dollar:
			r, ok = envAt(text, i, values)
		default:
			r, ok = valueAt(text, i)
		}
		if i++; ok {
			refs = append(refs, r)
			i = r.end
		}
	}
}

func envAt(text string, start int, values bool) (ref, bool) {
	rest := text[start:]
	if strings.HasPrefix(rest, "$${") {
		_, isValue := valueAt(text, start+2)
		return ref{kind: escapeRef, start: start, end: start + 3}, !values || !isValue
	}
	if !strings.HasPrefix(rest, "${") {
		return ref{}, false
	}
	name := prefix(rest[2:], func(c rune) bool { return c < utf8.RuneSelf && isWordRune(c) })
	if !isIdent(name) || !strings.HasPrefix(rest[2+len(name):], "}") {
		return ref{}, false
	}
	return ref{kind: envRef, start: start, end: start + len(name) + 3, name: name}, true
}

func valueAt(text string, start int) (ref, bool) {
	rest, ok := strings.CutPrefix(text[start:], "{{")
	if !ok {
		return ref{}, false
	}
	rest = strings.TrimLeft(rest, " \t")
	r := ref{start: start, name: prefix(rest, isNameRune)}
	if first, _ := utf8.DecodeRuneInString(r.name); first != '_' && !unicode.IsLetter(first) {
		return ref{}, false
	}
	// These close a block of a Go template, as `docker inspect -f` takes.
	if r.name == "end" || r.name == "else" {
		return ref{}, false
	}
	rest = strings.TrimLeft(rest[len(r.name):], " \t")
	if after, piped := strings.CutPrefix(rest, "|"); piped {
		filter := prefix(after, func(c rune) bool { return c != '{' && c != '}' && c != '\n' })
		r.filter, rest = strings.TrimSpace(filter), after[len(filter):]
	}
	rest, ok = strings.CutPrefix(rest, "}}")
	r.end = len(text) - len(rest)
	return r, ok
}

// prefix is the longest start of s whose runes all pass.
func prefix(s string, pass func(rune) bool) string {
	for i, c := range s {
		if !pass(c) {
			return s[:i]
		}
	}
	return s
}

func all(s string, pass func(rune) bool) bool { return len(prefix(s, pass)) == len(s) }

func isDigit(c rune) bool { return '0' <= c && c <= '9' }

func isWordRune(c rune) bool {
	if c < utf8.RuneSelf {
		return c == '_' || isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
	}
	return unicode.IsLetter(c) || unicode.IsDigit(c) || unicode.IsMark(c)
}

func isNameRune(c rune) bool {
	return isWordRune(c) || c == '-' || c == '.' || c >= utf8.RuneSelf && !unicode.IsSpace(c)
}

func isIdent(s string) bool { return s != "" && !isDigit(rune(s[0])) && all(s, isWordRune) }
