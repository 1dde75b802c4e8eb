package values

import (
	"slices"
	"strings"
)

// piece is the text between two semicolons: a statement, or a part of the body
// of a trigger or a routine.
type piece struct {
	source   int // where it starts in the query
	from, to int // its stretch of the output
	args     []Arg
	bound    []ref

	words       [12]string // its first tokens
	tokens      int
	lastWord    string
	hasBegin    bool
	hasSelect   bool
	hasChange   bool
	returning   bool
	fromStdin   bool
	placeholder bool // it has a ? or $1 of its own
	compound    bool
}

func (p *piece) note(token string) {
	if p.tokens < len(p.words) {
		p.words[p.tokens] = token
	}
	p.tokens++
	p.fromStdin = p.fromStdin || token == "STDIN" && p.lastWord == "FROM" && p.word(0) == "COPY"
	if isIdent(token) {
		p.lastWord = token
	}
	switch token {
	case "BEGIN":
		p.hasBegin = true
	case "SELECT":
		p.hasSelect = true
	case "INSERT", "UPDATE", "DELETE", "REPLACE":
		p.hasChange = true
	case "RETURNING":
		p.returning = true
	}
}

func (p *piece) word(i int) string { return p.words[i] }

// creates is the kind of thing that a CREATE statement makes, or "".
func (p *piece) creates() string {
	if p.word(0) == "CREATE" {
		for _, w := range p.words {
			if oneOf(w, "TABLE VIEW INDEX TRIGGER FUNCTION PROCEDURE EVENT") {
				return w
			}
		}
	}
	return ""
}

// opensBody reports whether the semicolon after the piece may be inside it.
func (p *piece) opensBody(dialect Dialect) bool {
	return oneOf(p.creates(), "TRIGGER FUNCTION PROCEDURE EVENT") && (p.hasBegin || dialect == MySQL) ||
		p.word(0) == "BEGIN" && p.word(1) == "NOT"
}

func (p *piece) binds(dialect Dialect) bool {
	switch p.word(0) {
	case "CREATE":
		return p.creates() == "TABLE" && p.hasSelect
	case "SET", "DO", "SHOW":
		return dialect == MySQL
	}
	return !p.compound && !oneOf(p.word(0), "ALTER DROP TRUNCATE GRANT REVOKE COMMENT COPY LOAD PRAGMA NOTIFY REFRESH RENAME USE LOCK ANALYZE")
}

func (p *piece) begins() bool {
	return p.word(0) == "BEGIN" && p.word(1) != "NOT" || p.word(0) == "START" && p.word(1) == "TRANSACTION"
}

func (p *piece) commits() bool { return !p.compound && oneOf(p.word(0), "COMMIT END") }

func (p *piece) rollsBack() bool {
	return oneOf(p.word(0), "ROLLBACK ABORT") && !slices.Contains(p.words[:], "TO")
}

// endPiece passes the semicolon at q.at, if there is one.
func (q *query) endPiece() {
	if q.now.tokens > 0 {
		q.now.to = q.out.Len()
		q.pieces = append(q.pieces, new(q.now))
	}
	q.now, q.recent = piece{}, [3]string{}
	q.copyTo(min(q.at+1, q.end))
}

// joinBodies puts triggers and routines back together. Each block of a body
// closes with a piece that starts with END, or UNTIL in MySQL, where blocks
// nest and no statement starts that way.
func (q *query) joinBodies() []*piece {
	var joined []*piece
	open := -1
	for _, p := range q.pieces {
		if open < 0 || !oneOf(p.word(0), "END UNTIL") {
			if p.opensBody(q.dialect) {
				open = len(joined)
			}
			joined = append(joined, p)
			continue
		}
		head := joined[open]
		for _, inner := range joined[open+1:] {
			head.bound = append(head.bound, inner.bound...)
		}
		head.to, head.compound, head.bound = p.to, true, append(head.bound, p.bound...)
		if joined = joined[:open+1]; q.dialect != MySQL {
			open = -1
		}
	}
	return joined
}

func (q *query) assemble() {
	pieces := q.joinBodies()
	if n := len(pieces); n > 1 && pieces[n-1].commits() {
		pieces = pieces[:n-1]
	}
	out := q.out.String()
	q.statements = make([]Statement, 0, len(pieces))
	line, counted := 1, 0
	for i, p := range pieces {
		verb := p.word(0)
		switch {
		case p.begins() && i == 0:
			verb = "BEGIN"
		case p.begins() || p.commits() || p.rollsBack():
			q.errs = append(q.errs, &Error{Offset: p.source,
				Message: verb + " would break up the one transaction that a query runs in; remove it, or make two tasks"})
		case p.fromStdin:
			q.errs = append(q.errs, &Error{Offset: p.source,
				Message: "COPY FROM STDIN would wait for data that a sql task never sends; run psql in a shell task"})
		case verb == "BEGIN":
			verb = "BEGIN NOT ATOMIC"
		}
		for _, r := range p.bound {
			if !p.binds(q.dialect) {
				q.refuse(r, sqlNoBind)
			} else if p.placeholder {
				q.refuse(r, "stands in a statement that has a placeholder of its own, which nothing would fill; write {{ }} there too")
			}
		}
		line += strings.Count(q.text[counted:p.source], "\n")
		counted = p.source
		q.statements = append(q.statements, Statement{
			Text: strings.TrimSpace(out[p.from:p.to]), Args: p.args, Line: line, Verb: verb,
			Writes:    !oneOf(verb, "SELECT VALUES WITH") || verb == "WITH" && p.hasChange,
			Returning: p.returning, Alone: len(pieces) == 1,
		})
	}
}
