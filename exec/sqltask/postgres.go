package sqltask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"example.com/sched/dag/values"
)

// The SQLSTATE codes that are acted on.
const (
	activeTransaction  = "25001"
	invalidTermination = "2D000" // a procedure commits by itself
	indeterminateType  = "42P18"
)

const textOID = 25

// postgres sends and receives every value as text, so that the server reads a
// bound value just as it would read the same text in quotes.
type postgres struct{ conn *pgconn.PgConn }

func openPostgres(ctx context.Context, dsn string, log io.Writer) (session, error) {
	_, rest, ok := strings.Cut(dsn, "://")
	if !ok || cutInPassword(dsn) {
		return nil, errBadDSN
	}
	config, err := pgconn.ParseConfig("postgres://" + rest)
	if err != nil {
		if _, err := parseDSN(dsn); err != nil {
			return nil, err
		}
		if e, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			e.ConnString = "dsn"
		}
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "sched")
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { fmt.Fprintf(log, "%s: %s\n", n.Severity, n.Message) }
	conn, err := pgconn.ConnectConfig(ctx, config)
	if e, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		// There is a line for each try, with TLS and without; the last says most.
		tries := e.Unwrap().Error()
		err = errors.New(tries[strings.LastIndexByte(tries, '\n')+1:])
	}
	if err != nil {
		return nil, err
	}
	return &postgres{conn}, nil
}

func (p *postgres) exec(ctx context.Context, st values.Statement, res *result) (int64, error) {
	types, err := p.types(ctx, st)
	if err != nil {
		return 0, explain(err)
	}
	return readResult(p.conn.ExecParams(ctx, st.Text, texts(st.Args), types, nil, nil), res)
}

func texts(args []values.Arg) [][]byte {
	list := make([][]byte, len(args))
	for i, arg := range args {
		list[i] = []byte(arg.Text)
	}
	return list
}

func (p *postgres) execAll(ctx context.Context, statements []values.Statement, res *result, done func(changed int64)) error {
	// One by one, a value gets the type that it lacks, and a fault comes in its turn.
	if refusal, err := p.parse(ctx, statements, nil); err != nil {
		return explain(err)
	} else if refusal != nil {
		return execEach(ctx, p, statements, res, done)
	}
	var batch pgconn.Batch
	for _, st := range statements {
		batch.ExecParams(st.Text, texts(st.Args), nil, nil, nil)
	}
	results := p.conn.ExecBatch(ctx, &batch)
	for results.NextResult() {
		changed, err := readResult(results.ResultReader(), res)
		if err != nil {
			_ = results.Close() // it has the same fault
			return err
		}
		done(changed)
	}
	return explain(results.Close())
}

func readResult(rows *pgconn.ResultReader, res *result) (changed int64, err error) {
	var names []string
	for _, field := range rows.FieldDescriptions() {
		names = append(names, field.Name)
	}
	if names != nil {
		res.start(names)
	}
	cell := func(i int) []byte { return rows.Values()[i] }
	for names != nil && rows.NextRow() {
		res.add(cell)
	}
	tag, err := rows.Close()
	return tag.RowsAffected(), explain(err)
}

// types leaves the type of each value to the server, and says text where that
// cannot tell, as in concat($1, 'x') or $1 IS NULL.
func (p *postgres) types(ctx context.Context, st values.Statement) ([]uint32, error) {
	types := make([]uint32, len(st.Args))
	for {
		refusal, err := p.parse(ctx, []values.Statement{st}, types)
		if refusal == nil || err != nil {
			return types, err
		}
		n := untyped(refusal)
		if n < 1 || n > len(types) || types[n-1] == textOID {
			return nil, refusal
		}
		types[n-1] = textOID
	}
}

// parse asks in one round trip whether the server would take those statements that
// have values, and runs none. A refusal would fail the transaction, hence the savepoint.
func (p *postgres) parse(ctx context.Context, statements []values.Statement, types []uint32) (refusal *pgconn.PgError, err error) {
	if !slices.ContainsFunc(statements, func(st values.Statement) bool { return len(st.Args) > 0 }) {
		return nil, nil
	}
	const savepoint = "SAVEPOINT sched_types"
	inTransaction := p.conn.TxStatus() == 'T'
	asking := p.conn.StartPipeline(ctx)
	if inTransaction {
		asking.SendQueryParams(savepoint, nil, nil, nil, nil)
	}
	for _, st := range statements {
		if len(st.Args) > 0 {
			asking.SendPrepare("", st.Text, types)
		}
	}
	if inTransaction {
		asking.SendQueryParams("RELEASE "+savepoint, nil, nil, nil, nil)
	}
	err = cmp.Or(asking.Sync(), asking.Close())
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok || !p.refused(refusal):
		return nil, err
	case inTransaction:
		return refusal, p.conn.Exec(ctx, "ROLLBACK TO "+savepoint+"; RELEASE "+savepoint).Close()
	}
	return refusal, nil
}

// untyped is the number of the parameter whose type e asks for, or 0.
func untyped(e *pgconn.PgError) int {
	if e.Code != indeterminateType {
		return 0
	}
	_, after, _ := strings.Cut(e.Message, "$")
	n, _ := strconv.Atoi(strings.TrimSuffix(after, strings.TrimLeft(after, "0123456789")))
	return n
}

// explain adds the server's detail and hint, which pgconn leaves out.
func explain(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	if e.Code == activeTransaction || e.Code == invalidTermination {
		return fmt.Errorf("%w: %w", err, errNeedsNoTransaction)
	}
	if more := strings.TrimSpace(e.Detail + " " + e.Hint); more != "" {
		return fmt.Errorf("%w: %s", err, more)
	}
	return err
}

// refused leaves out FATAL, which can also end a session that has committed and
// waits for a standby.
func (p *postgres) refused(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.SeverityUnlocalized == "ERROR"
}

// close repeats the cancel request that pgconn sends for an abandoned statement,
// since the server ignores one that arrives before the statement starts.
func (p *postgres) close() {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	_ = p.conn.Close(ctx) // the server rolls back however the session ends
	for {
		select {
		case <-p.conn.CleanupDone():
			return
		case <-ctx.Done():
			_ = p.conn.Conn().Close()
			return
		case <-time.After(cancelTimeout / 10):
			_ = p.conn.CancelRequest(ctx)
		}
	}
}
