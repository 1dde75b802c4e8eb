package values

import (
	"strings"

	"example.com/sched/dag"
)

// query reads SQL once from start to end, and writes it out with its values
// filled in. It knows quotes, comments and where statements end, and leaves the
// grammar to the database. A misreading cannot turn a value into code, since
// only plain values are ever written out.
type query struct {
	text    string
	refs    []ref // those not yet reached
	dialect Dialect
	values  *dag.Values // nil to check only

	at, end int
	inBody  bool      // in the dollar-quoted code of a function or DO
	recent  [3]string // the last tokens, words in upper case
	calls   []string  // the token before each open parenthesis
	out     strings.Builder

	now    piece
	pieces []*piece

	dollarQuotes bool
	statements   []Statement
	errs         []*Error
}

func readSQL(text string, refs []ref, dialect Dialect, v *dag.Values) *query {
	q := &query{text: text, refs: refs, dialect: dialect, values: v, end: len(text)}
	q.out.Grow(len(text))
	q.read()
	q.endPiece()
	q.assemble()
	return q
}

func (q *query) last() string { return q.recent[2] }

func (q *query) copyTo(end int) {
	q.out.WriteString(q.text[q.at:end])
	q.at = end
}

// peek returns the references that start before end, and take also passes them.
func (q *query) peek(end int) []ref {
	n := 0
	for n < len(q.refs) && q.refs[n].start < end {
		n++
	}
	return q.refs[:n]
}

func (q *query) take(end int) []ref {
	refs := q.peek(end)
	q.refs = q.refs[len(refs):]
	return refs
}

func (q *query) read() {
	for q.at < q.end {
		rest := q.text[q.at:q.end]
		if n := q.commentLen(rest); n > 0 {
			q.take(q.at + n)
			q.copyTo(q.at + n)
			continue
		}
		switch c := rest[0]; {
		case c <= ' ':
			q.copyTo(q.at + 1)
		case c == ';' && !q.inBody && len(q.calls) == 0:
			q.endPiece()
		default:
			if q.now.tokens == 0 {
				q.now.source, q.now.from = q.at, q.out.Len()
			}
			token := q.token(rest)
			q.recent = [3]string{q.recent[1], q.recent[2], token}
			if !q.inBody {
				q.now.note(token)
			}
		}
	}
}

// token reads one token. It returns a word in upper case, and of any other
// token the first character.
func (q *query) token(rest string) string {
	c := rest[0]
	switch {
	case len(q.refs) > 0 && q.refs[0].start == q.at:
		r := q.take(q.at + 1)[0]
		q.bare(r)
		q.at = r.end
	case c == '\'' || c == '"' && q.dialect == MySQL:
		q.literal(rest[:1], q.closing(q.at+1, c, q.dialect == MySQL), q.dialect == MySQL)
	case q.dialect == Postgres && (strings.HasPrefix(rest, "E'") || strings.HasPrefix(rest, "e'")):
		q.literal(rest[:2], q.closing(q.at+2, '\'', true), true)
		return "'"
	case c == '"' || c == '`' && q.dialect != Postgres:
		q.quotedName(q.closing(q.at+1, c, false), sqlName)
	case c == '[' && q.dialect == SQLite:
		q.quotedName(q.through(q.at, "]"), sqlName)
	case q.dialect == MySQL && strings.HasPrefix(rest, "/*"):
		// MySQL runs what stands in /*! */.
		q.quotedName(q.through(q.at+2, "*/"), sqlNoBind)
	case q.dialect == Postgres && dollarTag(rest) != "":
		q.dollarQuoted(dollarTag(rest))
	case isSQLWord(c):
		n := 1
		for n < len(rest) && isSQLWord(rest[n]) {
			n++
		}
		if c == '$' && q.dialect == Postgres && !q.inBody {
			q.now.placeholder = true
		}
		q.copyTo(q.at + n)
		return strings.ToUpper(rest[:n])
	default:
		switch {
		case c == '(':
			q.calls = append(q.calls, q.last())
		case c == ')' && len(q.calls) > 0:
			q.calls = q.calls[:len(q.calls)-1]
		case c == '?' && q.dialect != Postgres:
			q.now.placeholder = true
		}
		q.copyTo(q.at + 1)
	}
	return rest[:1]
}

func isSQLWord(c byte) bool { return c >= 0x80 || c == '$' || isWordRune(rune(c)) }

// commentLen is the length of the comment that starts rest, or 0.
func (q *query) commentLen(rest string) int {
	mysql := q.dialect == MySQL
	switch {
	case rest[0] != '-' && rest[0] != '#' && rest[0] != '/':
		return 0
	case strings.HasPrefix(rest, "--") && (!mysql || len(rest) == 2 || rest[2] <= ' '), mysql && rest[0] == '#':
		return q.through(q.at, "\n") - q.at
	case !strings.HasPrefix(rest, "/*"), mysql && (strings.HasPrefix(rest, "/*!") || strings.HasPrefix(rest, "/*M!")):
		return 0
	case q.dialect != Postgres:
		return q.through(q.at+2, "*/") - q.at
	}
	depth := 0
	for i := 0; i+1 < len(rest); i++ {
		switch rest[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			if i++; depth == 1 {
				return i + 1
			}
			depth--
		}
	}
	return len(rest)
}

// through is the position after the next mark, or the end of the text.
func (q *query) through(from int, mark string) int {
	if n := strings.Index(q.text[from:q.end], mark); n >= 0 {
		return from + n + len(mark)
	}
	return q.end
}

// closing is the position after the quote that ends a string or a name.
func (q *query) closing(from int, quote byte, backslashes bool) int {
	for i := from; i < q.end; i++ {
		switch c := q.text[i]; {
		case c == '\\' && backslashes, c == quote && i+1 < q.end && q.text[i+1] == quote:
			i++
		case c == quote:
			return i + 1
		}
	}
	return q.end
}

// dollarTag is the $$ or $tag$ that starts rest, or "".
func dollarTag(rest string) string {
	if rest[0] != '$' {
		return ""
	}
	name := prefix(rest[1:], isWordRune)
	if name != "" && !isIdent(name) || !strings.HasPrefix(rest[1+len(name):], "$") {
		return ""
	}
	return rest[:len(name)+2]
}

func (q *query) dollarQuoted(tag string) {
	q.dollarQuotes = true
	end := q.through(q.at+len(tag), tag)
	isCode := !q.inBody && (q.last() == "AS" || q.now.word(0) == "DO")
	if !isCode || end-q.at < 2*len(tag) || !strings.HasSuffix(q.text[:end], tag) {
		q.literal(tag, end, false)
		return
	}
	outerEnd, outerCalls := q.end, q.calls
	q.copyTo(q.at + len(tag))
	q.inBody, q.end, q.calls = true, end-len(tag), nil
	q.read()
	q.inBody, q.end, q.calls = false, outerEnd, outerCalls
	q.copyTo(max(end, q.at))
}
