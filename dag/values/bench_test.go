package values

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"testing"

	"example.com/sched/dag"
)

func BenchmarkMask(b *testing.B) {
	secrets := func(count, lines int, start string) (list []dag.Pair) {
		for i := range count {
			var value strings.Builder
			for range lines {
				value.WriteString(start + rand.Text() + "+/" + rand.Text() + "\n")
			}
			list = append(list, dag.Pair{Name: fmt.Sprint("KEY", i), Value: strings.TrimSpace(value.String())})
		}
		return list
	}
	line := []byte("2027-03-01T09:00:00Z INFO loaded a batch of rows from the queue\n")
	for _, c := range []struct {
		name    string
		secrets []dag.Pair
	}{
		{"a token", secrets(1, 1, "")},
		{"a short one", []dag.Pair{{Name: "PIN", Value: "4711"}}},
		{"a short word", []dag.Pair{{Name: "USER", Value: "admin"}}},
		{"50 tokens", secrets(50, 1, "")},
		{"a key of 50 lines", secrets(1, 50, "")},
		{"a file of 1000 lines", secrets(1, 1000, "")},
		{"lines that start as the log's", secrets(1, 50, string(line[:26]))},
		{"in every line", []dag.Pair{{Name: "WORDS", Value: "batch of rows"}}},
	} {
		for _, lines := range []int{1, 1024} {
			b.Run(fmt.Sprintf("%s/writes of %d lines", c.name, lines), func(b *testing.B) {
				m, p := Hiding(c.secrets).Mask(io.Discard), bytes.Repeat(line, lines)
				b.SetBytes(int64(len(p)))
				for b.Loop() {
					_, _ = m.Write(p)
				}
			})
		}
	}
}

func BenchmarkFill(b *testing.B) {
	for name, text := range map[string]string{
		"JSON of 1 MiB": "[" + strings.Repeat(`{"key": "value"},`, 1<<20/17) + `"{{ ds }}"]`,
		"JSON values":   "[" + strings.Repeat(`{"day": "{{ ds }}", "key": "${TOKEN}"},`, 10_000) + "0]",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, _, err := filler("x").Body(text, ""); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for name, query := range map[string]string{
		"SQL statements": strings.Repeat("INSERT INTO t VALUES (1, 'some text');\n", 5000),
		"SQL of 1 MiB":   "INSERT INTO t VALUES " + strings.Repeat("(1, 'some text'),", 1<<20/17) + "(2, '')",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := NewFiller(&dag.Task{SQL: &dag.SQL{Query: query}}, with("x"), env).SQL(Postgres); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	b.Run("script", func(b *testing.B) {
		task := &dag.Task{Shell: &dag.Shell{Command: strings.Repeat("echo \"{{ item }}\" {{ ds }} | cat\n", 5000)}}
		for b.Loop() {
			if _, err := FillShell(task, with("x"), env); err != nil {
				b.Fatal(err)
			}
		}
	})
}
