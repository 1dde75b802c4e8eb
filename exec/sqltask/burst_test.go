package sqltask

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

// inserts has a line for each number from first to last.
func inserts(first, last int) string {
	var b strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&b, "INSERT INTO t VALUES (%d);\n", n)
	}
	return b.String()
}

func TestABurstActsAsItsStatementsWould(t *testing.T) {
	on(t, func(db *database) {
		db.must("CREATE TABLE t (n INT PRIMARY KEY)")
		_ = db.wantError(inserts(1, 700)+inserts(1, 100), "line 701 of the query")
		_ = db.wantError(inserts(1, 40)+"INSERT INTO t VALUE S;\n"+inserts(41, 50), "line 41 of the query")
		db.want("SELECT count(*) AS row_count FROM t", "row_count", "0")

		var log strings.Builder
		db.item = "0"
		got, err := db.run(db.Context(), &log, inserts(1, 600)+"INSERT INTO t VALUES ({{ item }});\n"+inserts(601, 640)+"DELETE FROM t WHERE n < 3")
		if err != nil || got[countKey] != "3" || !strings.Contains(log.String(), "lines 513 to 642: 130 statements, 132 rows") {
			db.Errorf("got %v, %v, and the log:\n%s", got, err, &log)
		}
		db.want(inserts(701, 740)+"DELETE FROM t WHERE n = 9 RETURNING n; DELETE FROM t WHERE n > 700", "row_count", "40", "n", "9")
	})
}

func TestABurstBindsItsValues(t *testing.T) {
	on(t, func(db *database) {
		db.must("CREATE TABLE t (n INT PRIMARY KEY, s TEXT)")
		db.item = "it's; --"
		bound := func(first, last int) string { return strings.ReplaceAll(inserts(first, last), ");", ", {{ item }});") }
		const lacksAType = "INSERT INTO t VALUES (0, CASE WHEN {{ item }} IS NULL THEN 'null' ELSE 'text' END);\n"
		_ = db.wantError(bound(1, 40)+bound(1, 1), "line 41 of the query")
		_ = db.wantError(bound(1, 40)+bound(1, 1)+"INSERT INTO absent VALUES ({{ item }})", "line 41 of the query")
		_ = db.wantError(bound(1, 40)+"INSERT INTO absent VALUES ({{ item }});\n"+bound(41, 50), "line 41 of the query")

		db.must(bound(1, 600) + lacksAType + bound(601, 640))
		db.want("SELECT count(*) AS row_count FROM t WHERE s = {{ item }}", "row_count", "640")
		db.want("SELECT s FROM t WHERE n = 0", "row_count", "1", "s", "text")
	})
}

func TestABurstCanBeStopped(t *testing.T) {
	on(t, func(db *database) {
		db.must("CREATE TABLE t (n INT)")
		ctx, stop := context.WithCancel(db.Context())
		wait := db.start(ctx, inserts(1, 40)+strings.Repeat("INSERT INTO t SELECT 0 FROM pg_sleep(600);\n", 5))
		db.awaitRunning("INSERT INTO t SELECT", "1")
		stop()
		if err := wait(); !errors.Is(err, context.Canceled) {
			db.Errorf("got %v", err)
		}
		db.awaitRunning("INSERT", "0")
		db.want("SELECT n FROM t", "row_count", "0")
	}, "postgres")
}
