package sqltask

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"example.com/sched/dag/values"
)

// A burst is a long stretch of plain changes, as in a dump. It gets one line in
// the log, and a round trip or two where the session can do that. Fewer statements
// than minBurst go one by one, which shows the progress and the time of each.
const (
	minBurst = 32
	maxBurst = 512
)

// burster is a session that can send statements without waiting for each.
type burster interface {
	// execAll is exec for each statement. It calls done after each that succeeds,
	// and runs none after one that fails.
	execAll(ctx context.Context, statements []values.Statement, res *result, done func(changed int64)) error
}

// burstAt is the length of the burst that statements start with, or 0.
func burstAt(statements []values.Statement) (n int) {
	for _, st := range statements[:min(len(statements), maxBurst)] {
		if st.Verb != "INSERT" && st.Verb != "UPDATE" && st.Verb != "DELETE" {
			break
		}
		n++
	}
	if n < minBurst {
		return 0
	}
	return n
}

func (a *attempt) burst(ctx context.Context, statements []values.Statement) error {
	started := time.Now()
	var finished int
	var rows, last int64
	a.result.count = 0
	err := a.execAll(ctx, statements, func(changed int64) {
		last, a.result.count = cmp.Or(a.result.count, changed), 0
		finished, rows = finished+1, rows+last
	})
	if err != nil {
		return lineFault(ctx, statements[min(finished, len(statements)-1)], err)
	}
	a.result.count = last
	fmt.Fprintf(a.log, "lines %d to %d: %d statements, %s\n", statements[0].Line, statements[finished-1].Line, finished, tally(rows, started))
	return nil
}

func (a *attempt) execAll(ctx context.Context, statements []values.Statement, done func(changed int64)) error {
	if db, ok := a.db.(burster); ok {
		return db.execAll(ctx, statements, &a.result, done)
	}
	return execEach(ctx, a.db, statements, &a.result, done)
}

// execEach is execAll with a wait for each statement.
func execEach(ctx context.Context, db session, statements []values.Statement, res *result, done func(changed int64)) error {
	for _, st := range statements {
		if err := ctx.Err(); err != nil {
			return err
		}
		changed, err := db.exec(ctx, st, res)
		if err != nil {
			return err
		}
		done(changed)
	}
	return nil
}
