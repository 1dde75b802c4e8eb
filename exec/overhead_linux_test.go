package exec

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	osexec "os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/ncruces/go-sqlite3"

	"example.com/sched/dag"
	"example.com/sched/dag/values"
	"example.com/sched/exec/engine/enginetest"
)

// against runs a task and the bare call in turn, and reports their medians.
func (r *rig) against(b *testing.B, next func() Job, bare func() error) {
	var tasks, calls []time.Duration
	for b.Loop() {
		job := next()
		job.Task.MaxLog = 10 << 20
		began := time.Now()
		got := r.run(job)
		r.Forget(job.Token)
		tasks = append(tasks, time.Since(began))
		r.expect(got, dag.Success, "")
		_ = os.Remove(job.Log)

		began = time.Now()
		r.must(bare())
		calls = append(calls, time.Since(began))
	}
	reportMedians(b, tasks, calls)
}

// keyFile is a secret of many lines, each of which is masked by itself too.
func keyFile(lines int) []dag.Pair {
	var key strings.Builder
	for range lines {
		key.WriteString(rand.Text() + rand.Text() + "+/" + rand.Text()[:10] + "\n")
	}
	return []dag.Pair{{Name: "TOKEN", Value: key.String()}}
}

const logLine = "2027-03-01T09:00:00Z INFO loaded a batch of rows from the queue\n"

func BenchmarkHTTP(b *testing.B) {
	block := bytes.Repeat([]byte(logLine), 1024)
	records := []byte(`{"data": {"items": [` + strings.Repeat(`{"id": 7, "name": "some text"},`, 16<<20/31) + `0], "next": "page-2"}}`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		count, _ := strconv.Atoi(req.URL.RawQuery)
		for range count {
			switch req.URL.Path {
			case "/blocks":
				_, _ = w.Write(block)
			case "/lines":
				_, _ = io.WriteString(w, logLine)
				_ = http.NewResponseController(w).Flush()
			case "/records":
				_, _ = w.Write(records)
			}
		}
		_, _ = io.WriteString(w, "\n")
	}))
	defer server.Close()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for _, c := range []struct {
		name, path, body string
		secrets          []dag.Pair
		wanted           []string
	}{
		{name: "small"},
		{name: "get 256 MiB", path: "/blocks?4096"},
		{name: "get 256 MiB and mask a token", path: "/blocks?4096", body: "${TOKEN}"},
		{name: "get 16 MiB and mask a key", path: "/blocks?256", body: "${TOKEN}", secrets: keyFile(50)},
		{name: "get 50,000 flushed lines", path: "/lines?50000"},
		{name: "pick from 16 MiB", path: "/records?1", wanted: []string{"data.next", "data.items.0.id"}},
		{name: "post 1 MiB", body: "[" + strings.Repeat(`{"key": "value"},`, 1<<20/17) + `"{{ ds }}"]`},
		{name: "post 20,000 values", body: "[" + strings.Repeat(`{"day": "{{ ds }}", "key": "${TOKEN}"},`, 10_000) + "0]"},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := newRig(b)
			r.against(b, func() Job {
				job := r.job("")
				job.Task.Shell, job.Task.HTTP = nil, &dag.HTTP{URL: server.URL + c.path, Method: "POST", Body: c.body}
				job.Secrets, job.Wanted = c.secrets, c.wanted
				return job
			}, func() error {
				resp, err := client.Post(server.URL+c.path, "", strings.NewReader(c.body))
				if err != nil {
					return err
				}
				defer resp.Body.Close()
				if c.wanted != nil {
					return json.NewDecoder(resp.Body).Decode(&struct{ Data struct{ Next string } }{})
				}
				_, err = io.Copy(io.Discard, resp.Body)
				return err
			})
		})
	}
}

const inMemory = "sqlite::memory:"

func BenchmarkSQL(b *testing.B) {
	const (
		digits = "(SELECT 0 AS i UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
		rows   = " FROM " + digits + " a, " + digits + " b, " + digits + " c, " + digits + " d"
		table  = "CREATE TEMPORARY TABLE t (n int, s text);\n"
		item   = "some text"
	)
	for _, db := range []dag.Pair{
		{Name: "sqlite", Value: inMemory}, {Name: "postgres", Value: os.Getenv("SCHED_TEST_POSTGRES")}, {Name: "mysql", Value: os.Getenv("SCHED_TEST_MYSQL")},
	} {
		for _, c := range []struct {
			name, query string
			wanted      []string
		}{
			{name: "small", query: "SELECT 1"},
			{name: "1,000,000 rows", query: "SELECT a.i" + rows + ", " + digits + " e, " + digits + " f"},
			{name: "10,000 wide rows", query: "SELECT a.i" + strings.Repeat(", '"+item+"'", 200) + rows},
			{name: "a column of 100,000", query: "SELECT a.i" + rows + ", " + digits + " e", wanted: []string{"column"}},
			{name: "5000 statements", query: table + strings.Repeat("INSERT INTO t VALUES (1, 'some text');\n", 5000)},
			{name: "5000 statements with a value", query: table + strings.Repeat("INSERT INTO t VALUES (1, '{{ item }}');\n", 5000)},
			{name: "a statement of 1 MiB", query: table + "INSERT INTO t VALUES " + strings.Repeat("(1, 'some text'),", 1<<20/17) + "(2, '');"},
		} {
			b.Run(db.Name+"/"+c.name, func(b *testing.B) {
				if db.Value == "" {
					b.Skip("SCHED_TEST_" + strings.ToUpper(db.Name) + " is not set")
				}
				r := newRig(b)
				whole := "BEGIN; " + strings.TrimRight(strings.ReplaceAll(c.query, "{{ item }}", item), ";\n") + "; COMMIT"
				r.against(b, func() Job {
					job := r.job("")
					job.Task.Shell, job.Task.SQL = nil, &dag.SQL{DSN: db.Value, Query: c.query}
					job.Values.Item, job.Wanted = item, c.wanted
					return job
				}, func() error { return bareQuery(b.Context(), db.Value, whole) })
			})
		}
	}
}

// bareQuery connects and sends the text whole.
func bareQuery(ctx context.Context, dsn, query string) error {
	switch values.DialectOf(dsn) {
	case values.SQLite:
		conn, err := sqlite3.Open(":memory:")
		if err != nil {
			return err
		}
		defer conn.Close()
		return conn.Exec(query)
	case values.MySQL:
		u, err := url.Parse(dsn)
		if err != nil {
			return err
		}
		db, err := sql.Open("mysql", fmt.Sprintf("%s@tcp(%s)%s?multiStatements=true&tls=preferred", u.User, u.Host, u.Path))
		if err != nil {
			return err
		}
		defer db.Close()
		_, err = db.ExecContext(ctx, query)
		return err
	}
	conn, err := pgconn.Connect(ctx, dsn)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, query).Close()
}

func BenchmarkContainer(b *testing.B) {
	image := enginetest.Image(b)
	for name, command := range map[string]string{
		"small":             "true",
		"256 MiB of output": "head -c 268435456 /dev/zero",
		"100,000 writes":    "i=0; while [ $i -lt 50000 ]; do echo out $i; echo err $i >&2; i=$((i+1)); done",
	} {
		b.Run(name, func(b *testing.B) {
			r := newDockerRig(b, image)
			r.against(b, func() Job { return r.job(command) }, func() error {
				return osexec.Command("docker", "run", "--rm", "--network=none", "--log-driver=none", image, "sh", "-c", command).Run()
			})
		})
	}
}
