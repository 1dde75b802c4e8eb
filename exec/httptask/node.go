package httptask

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// node is a JSON value that is taken apart only as far as paths lead into it,
// so that numbers keep their digits and objects their order.
type node struct {
	raw    []byte
	opened bool
	// parts are the items of a list, or the names and values of an object in turn.
	parts    [][]byte
	children map[string]*node // those that were asked for
}

// find follows a path of names and indexes with dots between them, or returns
// nil. The last name may hold dots itself.
func (n *node) find(path string) *node {
	if child := n.child(path); child != nil {
		return child
	}
	name, rest, more := strings.Cut(path, ".")
	if child := n.child(name); more && child != nil {
		return child.find(rest)
	}
	return nil
}

func (n *node) child(name string) *node {
	if !n.opened {
		n.opened, n.parts, n.children = true, split(n.raw), map[string]*node{}
	}
	if at := n.index(name); at >= 0 && n.children[name] == nil {
		n.children[name] = &node{raw: n.parts[at]}
	}
	return n.children[name]
}

// index returns the part that a name leads to, or -1. Of equal names the last counts.
func (n *node) index(name string) int {
	if bytes.HasPrefix(n.raw, []byte("[")) {
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(n.parts) {
			return i
		}
		return -1
	}
	var unquoted []byte
	for i := len(n.parts) - 2; i >= 0; i -= 2 {
		// What is not UTF-8 is replaced, and reported.
		if unquoted, _ = jsontext.AppendUnquote(unquoted[:0], n.parts[i]); string(unquoted) == name {
			return i + 1
		}
	}
	return -1
}

// split returns the parts of a list or an object, or none if raw is anything else.
func split(raw []byte) (parts [][]byte) {
	// From a Buffer the decoder reads in place.
	in := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if start, err := in.ReadToken(); err != nil || start.Kind() != '{' && start.Kind() != '[' {
		return nil
	}
	for in.PeekKind() != '}' && in.PeekKind() != ']' {
		part, err := in.ReadValue()
		if err != nil {
			return nil
		}
		end := int(in.InputOffset())
		parts = append(parts, raw[end-len(part):end])
	}
	if _, err := in.ReadToken(); err != nil || int(in.InputOffset()) < len(raw) {
		return nil
	}
	return parts
}

// text is a string without its quotes, "" for null, and otherwise JSON.
func (n *node) text() string {
	var s string
	if json.Unmarshal(n.raw, &s) == nil {
		return s
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, n.raw) // it was parsed as part of its parent
	return compact.String()
}
