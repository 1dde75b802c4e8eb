package values

import (
	"strconv"
	"strings"

	"example.com/sched/dag"
)

// Dialect is the kind of database that a query is for.
type Dialect int

// The dialects.
const (
	Unknown Dialect = iota
	Postgres
	MySQL
	SQLite
)

// DialectOf reads the dialect from the scheme of a DSN.
func DialectOf(dsn string) Dialect {
	scheme, _, _ := strings.Cut(dsn, ":")
	switch strings.ToLower(strings.TrimSpace(scheme)) {
	case "postgres", "postgresql":
		return Postgres
	case "mysql", "mariadb":
		return MySQL
	case "sqlite", "sqlite3":
		return SQLite
	}
	return Unknown
}

// Statement is one statement of a query, with placeholders for its Args.
type Statement struct {
	Text string
	Args []Arg
	Line int // where it starts in the query, from 1
	// Verb is its first word in upper case. It is "BEGIN" only for a first
	// statement that opens the transaction in the author's own way.
	Verb string

	Writes    bool // it is anything but a plain query
	Returning bool // it has a RETURNING clause
	Alone     bool // it is the whole query
}

// Arg is a value to bind.
type Arg struct {
	Text string
	// Number says that Text is a number, to be bound as one: the database
	// would not convert it here.
	Number bool
}

// SQL splits the task's query into statements and binds its values. A COMMIT
// at the end is left out, since the caller commits.
func (f *Filler) SQL(dialect Dialect) ([]Statement, error) {
	text := f.task.SQL.Query
	q := readSQL(text, scan(text, !f.task.Literal, false), dialect, f.values)
	if len(q.errs) > 0 {
		return nil, q.errs[0]
	}
	return q.statements, nil
}

// checkSQL, not knowing the dialect, refuses only what is wrong in all of them.
// The rest is refused when the attempt starts, before anything is sent.
func checkSQL(text string, refs []ref, task *dag.SQL) []*Error {
	if task != nil && DialectOf(task.DSN) != Unknown {
		return readSQL(text, refs, DialectOf(task.DSN), nil).errs
	}
	pg := readSQL(text, refs, Postgres, nil)
	if len(pg.errs) > 0 && !pg.dollarQuotes {
		for _, other := range []Dialect{MySQL, SQLite} {
			if len(readSQL(text, refs, other, nil).errs) == 0 {
				return nil
			}
		}
	}
	return pg.errs
}

const (
	sqlName   = "stands where SQL takes a name, and nothing can be bound there; write `| ident` after the name to admit only a plain name"
	sqlTyped  = "stands in a typed literal, where nothing can be bound; write it as CAST({{ ... }} AS type)"
	sqlNoBind = "stands in a statement or body that takes no bound values; write `| ident` or `| int` after the name to admit only a plain name or a whole number"
)

// writable reports whether the value may be written into the query's text. An
// id is not, if the name that someone chose for it holds a quote or a space.
func (q *query) writable(r ref) bool {
	if r.filter != "" || q.values == nil {
		return r.own() || r.filter == identFilter
	}
	s, _ := Lookup(q.values, r.name)
	return r.own() && isPlain(s)
}

// valueOf gives "" while the query is only being checked.
func (q *query) valueOf(r ref, inline bool) string {
	if q.values == nil {
		return ""
	}
	get := r.value
	if inline {
		get = r.inline
	}
	s, err := get(q.values)
	if err != nil {
		q.errs = append(q.errs, &Error{Offset: r.start, Message: err.Error()})
	}
	return s
}

func (q *query) refuse(r ref, why string) { q.errs = append(q.errs, r.fault("%s", why)) }

// bind writes a placeholder.
func (q *query) bind(r ref, arg Arg) {
	if q.dialect == Postgres && strings.IndexByte(arg.Text, 0) >= 0 {
		q.refuse(r, "holds a NUL byte, which PostgreSQL text cannot carry")
	}
	q.now.args = append(q.now.args, arg)
	q.now.bound = append(q.now.bound, r)
	if q.dialect == Postgres {
		q.out.WriteString(" $" + strconv.Itoa(len(q.now.args)) + " ")
	} else {
		q.out.WriteString(" ? ")
	}
}

// bare fills a reference that stands outside any quotes.
func (q *query) bare(r ref) {
	before, after := q.text[:r.start], q.text[r.end:q.end]
	glued := before != "" && (joins(before[len(before)-1]) || strings.HasSuffix(before, "}}")) ||
		after != "" && (joins(after[0]) || strings.HasPrefix(after, "{{"))
	switch {
	case r.filter == identFilter:
		q.out.WriteString(q.valueOf(r, true))
	case r.own() && glued:
		s := q.valueOf(r, true)
		if !all(s, isWordRune) || r.filter == "" && (r.name == "ds" || r.name == "yesterday_ds" || r.name == "ts") {
			q.refuse(r, "holds characters that a name cannot; quote the name, or use {{ ds_nodash }} for a date")
		}
		q.out.WriteString(s)
	case r.number():
		// The space keeps a minus sign from making a comment of another.
		q.out.WriteString(" " + q.valueOf(r, true))
	case q.writable(r):
		q.out.WriteString("'" + q.valueOf(r, true) + "'")
	case q.inBody:
		q.refuse(r, sqlNoBind)
	case glued || q.wantsName(after):
		q.refuse(r, sqlName)
	default:
		s := q.valueOf(r, false)
		// SQLite compares text with a computed number without converting it.
		// MySQL converts, and would let the number 0 equal any text.
		q.bind(r, Arg{Text: s, Number: isNumber(s) && (q.dialect == SQLite || q.dialect == MySQL && q.inLimit())})
	}
}

func joins(c byte) bool { return isSQLWord(c) && c != '$' || c == '.' || c == '@' }

// isNumber reports whether s survives the round trip through a number.
func isNumber(s string) bool {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return strconv.FormatInt(n, 10) == s
	}
	x, err := strconv.ParseFloat(s, 64)
	return err == nil && len(s) <= 15 && strings.Contains(s, ".") && strconv.FormatFloat(x, 'f', -1, 64) == s
}

func (q *query) inLimit() bool { return q.now.lastWord == "LIMIT" || q.now.lastWord == "OFFSET" }

// wantsName reports whether the last token is a keyword that a name follows.
func (q *query) wantsName(after string) bool {
	switch q.last() {
	case "JOIN", "INTO", "UPDATE", "TABLE", "AS", "SET":
		return true
	case "FROM":
		call := ""
		if n := len(q.calls); n > 0 {
			call = q.calls[n-1]
		}
		return q.recent[1] != "DISTINCT" && !oneOf(call, "EXTRACT SUBSTRING SUBSTR TRIM OVERLAY")
	case "BY":
		// Ordering by a bound value is legal, and orders nothing.
		after = strings.TrimSpace(after)
		return after == "" || isSQLWord(after[0]) || strings.ContainsAny(after[:1], ",;)")
	}
	return false
}

// quotedName fills a stretch in which nothing can be bound.
func (q *query) quotedName(end int, why string) {
	for _, r := range q.take(end) {
		q.copyTo(r.start)
		if r.own() || r.filter == identFilter {
			q.out.WriteString(q.valueOf(r, true))
		} else {
			q.refuse(r, why)
		}
		q.at = r.end
	}
	q.copyTo(end)
}

// literal fills a string. It runs from q.at to end, and opens with open, which
// is a quote, E' or a dollar tag.
func (q *query) literal(open string, end int, backslashes bool) {
	refs := q.peek(end)
	if len(refs) == 0 {
		q.copyTo(end)
		return
	}
	var data []ref
	for _, r := range refs {
		before := q.text[q.at:r.start]
		if backslashes && (len(before)-len(strings.TrimRight(before, `\`)))%2 == 1 {
			q.refuse(r, "comes straight after a backslash, which would escape it; remove or double the backslash")
		}
		if !q.writable(r) {
			data = append(data, r)
		}
	}
	shut := strings.TrimLeft(open, "Ee")
	from, to := q.at+len(open), end-len(shut)
	whole := len(refs) == 1 && refs[0].start == from && refs[0].end == to
	switch {
	case len(data) == 0 || q.inBody || to < data[len(data)-1].end:
		q.quotedName(end, sqlNoBind)
		return
	case q.typed(whole):
		q.quotedName(end, sqlTyped)
		return
	}
	q.take(end)
	q.at = end

	// The whole literal becomes one value, so that the database still infers its
	// type. Backslash escapes are the server's to read, so those are joined there.
	if backslashes && strings.Contains(q.text[from:to], `\`) {
		q.concatenate(open, shut, from, to, refs)
		return
	}
	var value strings.Builder
	unquote := func(s string) {
		if len(shut) == 1 {
			s = strings.ReplaceAll(s, shut+shut, shut)
		}
		value.WriteString(s)
	}
	for _, r := range refs {
		unquote(q.text[from:r.start])
		value.WriteString(q.valueOf(r, false))
		from = r.end
	}
	unquote(q.text[from:to])
	q.bind(data[0], Arg{Text: value.String()})
}

func (q *query) concatenate(open, shut string, from, to int, refs []ref) {
	start, join := " CONCAT(", ","
	if q.dialect == Postgres {
		start, join = " (", " || "
	}
	q.out.WriteString(start)
	for _, r := range refs {
		q.out.WriteString(open + q.text[from:r.start] + shut + join)
		q.bind(r, Arg{Text: q.valueOf(r, false)})
		q.out.WriteString(join)
		from = r.end
	}
	q.out.WriteString(open + q.text[from:to] + shut + ")")
}

// typed reports whether the literal at q.at follows a type or a prefix such as X.
func (q *query) typed(whole bool) bool {
	switch q.last() {
	case "INTERVAL":
		return q.dialect != MySQL || !whole
	case "ZONE":
		return !strings.HasSuffix(strings.Join(q.recent[:], " "), "AT TIME ZONE")
	case "X", "B", "N":
		return q.at > 0 && isSQLWord(q.text[q.at-1])
	}
	return strings.HasPrefix(q.last(), "_") ||
		oneOf(q.last(), "DATE TIME TIMETZ TIMESTAMP TIMESTAMPTZ UUID JSON JSONB INET NUMERIC INTEGER BOOLEAN TEXT")
}

// oneOf reports whether word is among words, which spaces separate.
func oneOf(word, words string) bool {
	for w := range strings.SplitSeq(words, " ") {
		if w == word {
			return true
		}
	}
	return false
}
