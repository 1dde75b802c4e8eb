package wide

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
	"example.com/sched/test/harness"
)

var runs = flag.Int("runs", 100, "how many runs each workflow of BenchmarkHistory has")

// flows writes n workflows into a folder, a file each. Their tasks are skipped.
func (w *world) flows(folder, description string) {
	w.must(os.MkdirAll(filepath.Join(w.Work, folder), 0o755))
	for i := range w.n {
		w.Write(fmt.Sprintf("%s/w%d.yaml", folder, i), fmt.Sprintf(
			"description: %s\nschedule: %d %d * * *\ntimezone: Europe/Berlin\nkeep: forever\nif: 'false'\ncommand: ./load.sh {{ ds }}\n", description, i%60, i/60%24))
	}
}

// graph is a workflow of n tasks, each of which depends on some before it.
func (w *world) graph(head string, edges int) string {
	return head + "\ntasks:\n" + w.repeat(func(i int) string {
		var before []string
		for j := max(0, i-edges); j < i; j++ {
			before = append(before, fmt.Sprint("t", j))
		}
		return fmt.Sprintf("- {id: t%d, depends_on: [%s]}\n", i, strings.Join(before, ", "))
	})
}

// BenchmarkFiles has n workflows in files, in one file and in a crontab.
func BenchmarkFiles(b *testing.B) {
	inWorlds(b, func(w *world) {
		w.flows("flows", "as it was")
		w.flows("edited", "as it is")
		w.Write("one.yaml", "command: 'true'")
		w.Write("bulky.yaml", w.repeat(func(i int) string {
			return fmt.Sprintf("---\nname: b%d\nschedule: %d 3 1 1 *\ncommand: echo %s\n", i, i%60, strings.Repeat(fmt.Sprintf("%09d ", i), 125))
		}))
		w.Write("bulky-edited.yaml", strings.ReplaceAll(w.Read("bulky.yaml"), "echo", "echo -n"))
		w.Write("linked.yaml", "name: l0\ncommand: x\n"+w.repeat(func(i int) string { return fmt.Sprintf("---\nname: l%d\nafter: l%d\ncommand: x\n", i+1, i) }))
		w.Write("dangling.yaml", w.repeat(func(i int) string { return fmt.Sprintf("---\nname: d%d\nafter: x%d\ncommand: x\n", i, i) }))
		w.Write("wrong.yaml", w.repeat(func(i int) string { return fmt.Sprintf("---\nname: x%d\ncomand: x\n", i) }))
		w.Write("crontab", w.repeat(func(i int) string { return fmt.Sprintf("%d %d * * * /opt/job.sh %d\n", i%60, i/60%24, i) }))
		w.Write("crontab-alike", strings.Repeat("0 * * * * /opt/job.sh\n", w.n))
	}, func(w *world) {
		w.time(`
			version
			--help
			schema
			completion bash
			man pages
			init new$I.yaml
			service install --user --print
			next @hourly --count $N --timezone Europe/Berlin
			run one.yaml
			validate flows
			validate bulky.yaml
			!validate wrong.yaml
			import crontab crontab
			import crontab crontab-alike
			import crontab crontab --out jobs$I
			plan flows
			apply flows ; apply edited
			apply edited
			!apply dangling.yaml
			delete w1 ; apply edited/w1.yaml
			apply flows/w1.yaml ; apply edited/w1.yaml
			plan linked.yaml
			apply bulky.yaml ; apply bulky-edited.yaml`)
	})
}

// BenchmarkHistory has n workflows with -runs runs each, after one that failed.
func BenchmarkHistory(b *testing.B) {
	inWorlds(b, func(w *world) {
		w.Apply("oldest", "keep: forever\ncommand: echo no; exit 1")
		w.Try("trigger", "oldest", "--wait")
		w.Apply("hourly", "schedule: '@hourly'\nkeep: forever\nif: 'false'\ncommand: x")
		w.Apply("minutely", "schedule: '* * * * *'\ntimezone: UTC\npaused: true\nkeep: forever\nif: 'false'\ncommand: x")
		w.Sched("backfill", "minutely", "--from", "2020-01-01", "--to", time.Date(2020, 1, 1, 0, 10*w.n-1, 0, 0, time.UTC).Format(time.RFC3339), "--wait")
		w.flows("flows", "one of many")
		w.Sched("apply", "flows")
		w.Sched("access", "key", "add", "old", "viewer")
		days := api.BackfillRequest{From: "2020-01-01", To: time.Date(2020, 1, *runs, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)}
		w.each(w.n, func(ctx context.Context, i int) error {
			_, err := w.Client.StartBackfill(ctx, fmt.Sprint("w", i), days)
			return err
		})
		w.each(10*w.n, func(ctx context.Context, i int) error {
			return w.Client.SetState(ctx, "hourly", fmt.Sprint("key", i%w.n), "value")
		})
	}, func(w *world) {
		w.time(`
			list
			list --json
			list --limit 50
			list --limit 50 --after w9
			list --limit 50 --namespace default
			__complete show w99
			get w7
			next w7
			runs
			runs w7
			runs --state failed
			runs --state stopped
			runs --state running
			runs minutely --state failed
			runs --namespace default
			runs --namespace default --state failed
			runs --namespace other
			runs minutely --limit 0
			runs minutely --limit 0 --json
			show w7
			show oldest@1
			!show nosuch
			logs oldest
			why w7
			why oldest
			why minutely --at 2020-01-01
			why w7 --at 2020-01-05T00:07
			why minutely@b1
			usage
			audit
			audit oldest
			audit --actor nobody
			audit --action trigger
			audit --limit $N
			state list hourly
			state get hourly key7
			state set hourly key7 value
			state rm hourly key7 ; state set hourly key7 value
			trigger w7
			trigger w7 --wait
			rerun w7@1 --all
			pause w7 ; resume w7
			backfill w7
			backfill minutely --from 2020-01-01 --to 2020-02-29 --dry-run
			backfill hourly --from 2020-01-01 --to 2020-12-31 --redo all --wait
			status
			agents
			token
			drain a ; drain a --undo
			access namespace
			GET /v1/doctor
			GET /v1/upcoming?count=50
			GET /v1/upcoming?count=$N
			GET /v1/runs/w7@1/wait
			POST /v1/history {"grid":true}
			POST /v1/workflows/w7/webhook
			GET /v1/openapi.json
			GET /metrics
			GET /healthz
			GET /readyz`)
		w.time("backup -")
		w.measure("stop", func(*testing.B) time.Duration { w.Stop(); return 0 }, func(*testing.B) { w.Start() })
	})
}

// BenchmarkTasks has workflows of n tasks or copies. The runs of wide and each
// have ended, and the others wait for a pool.
func BenchmarkTasks(b *testing.B) {
	inWorlds(b, func(w *world) {
		const echo, shut = "defaults: {command: echo done}", "defaults: {command: x, pool: shut}"
		items := "\nfor_each: [" + w.repeat(func(i int) string { return fmt.Sprintf("item%d, ", i) }) + "]"
		w.Sched("pool", "set", "shut", "0")
		for name, yaml := range map[string]string{
			"wide": w.graph(echo, 0), "each": "command: echo done" + items,
			"ready": w.graph(shut, 0), "deep": w.graph(shut, 1), "dense": w.graph(shut, 50), "copies": "command: x\npool: shut" + items,
			"skipped": w.graph("defaults: {command: x, if: 'false'}", 1), "talk": fmt.Sprint("command: seq ", 100*w.n),
		} {
			w.Apply(name, yaml)
			w.Sched("trigger", name)
		}
		w.each(50, func(ctx context.Context, _ int) error {
			_, err := w.Client.Trigger(ctx, "skipped", api.TriggerRequest{})
			return err
		})
		for _, name := range []string{"wide", "each", "talk"} {
			_, err := w.Client.Wait(w.b.Context(), name)
			w.must(err)
		}
	}, func(w *world) {
		for _, name := range []string{"wide", "each", "ready", "deep", "dense", "copies"} {
			task := "t$L"
			if name == "each" || name == "copies" {
				task = name + "[$L]"
			}
			w.time(strings.NewReplacer("NAME", name, "TASK", task).Replace(`
				validate NAME.yaml
				plan NAME.yaml
				run NAME.yaml --dry-run
				get NAME
				graph NAME@1 --format dot
				runs NAME
				show NAME@1
				show NAME@1 --json
				show NAME@1 TASK
				why NAME@1
				why NAME@1 TASK
				logs NAME@1 TASK
				rerun NAME@1 --all --dry-run`))
		}
		w.time(`
			graph wide
			graph deep
			list
			usage
			logs wide
			logs talk
			logs talk --tail 10
			logs talk --json
			POST /v1/log {"run":"talk","task":"talk","search":"none"}
			POST /v1/history {"workflow":"skipped","grid":true}
			trigger skipped --wait
			stop ready@1 ; rerun ready@1
			stop dense@1 ; rerun dense@1
			stop copies@1 ; rerun copies@1
			mark dense@1 t0 success ; stop dense@1 ; rerun dense@1 --all
			rerun wide@1 t0 --wait`)
	})
}

// BenchmarkBacklog has n workflows whose run no agent can take, and one with n
// runs in its queue.
func BenchmarkBacklog(b *testing.B) {
	inWorlds(b, func(w *world) {
		w.Apply("queue", "max_queued: 100000\nrun_on: away\ncommand: x")
		w.Apply("stuck", w.repeat(func(i int) string {
			return fmt.Sprintf("---\nname: w%d\nrun_on: away\npool: p%d\ncommand: x\n", i, i%100)
		}))
		w.each(2*w.n, func(ctx context.Context, i int) error {
			name := "queue"
			if i < w.n {
				name = fmt.Sprint("w", i)
			}
			_, err := w.Client.Trigger(ctx, name, api.TriggerRequest{})
			return err
		})
	}, func(w *world) {
		w.time(`
			list
			list --limit 50
			runs
			runs --state running
			runs --state queued
			runs --state waiting
			runs --state queued --limit 0
			runs queue --state running
			show w7
			why w7
			why queue
			why queue@$N
			trigger queue
			stop w7@1 ; rerun w7@1
			pool
			status
			agents
			GET /v1/doctor
			GET /metrics`)
	})
}

// BenchmarkSettings has n secrets and pools, and a tenth as many keys, namespaces,
// gaps, and alerts that a channel does not take.
func BenchmarkSettings(b *testing.B) {
	inWorlds(b, func(w *world) {
		w.each(w.n, func(ctx context.Context, i int) error {
			return w.Client.SetSecret(ctx, fmt.Sprint("S", i), "a secret value")
		})
		w.each(w.n, func(ctx context.Context, i int) error { return w.Client.SetPool(ctx, fmt.Sprint("p", i), 2) })
		w.each(min(w.n/10, 990), func(ctx context.Context, i int) error {
			_, err := w.Client.AddKey(ctx, api.KeyRequest{Name: fmt.Sprint("k", i), Role: "viewer"})
			return err
		})
		var file strings.Builder
		for i := range w.n / 10 {
			fmt.Fprintf(&file, "---\nname: f\nnamespace: n%d\nschedule: '* * * * * *'\nend_at: %s\npaused: true\ncommand: exit 1\n", i, time.Now().Add(5*time.Second).Format(time.RFC3339))
		}
		w.Apply("failing", file.String())
	}, func(w *world) {
		refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
		defer refusing.Close()
		_, err := w.Client.SetChannel(w.b.Context(), "ops", api.ChannelRequest{Type: "webhook", URL: refusing.URL, Default: true})
		w.must(err)
		defer w.Sched("channel", "rm", "ops")
		w.each(w.n/10, func(ctx context.Context, i int) error {
			started, err := w.Client.Trigger(ctx, dag.Qualify(fmt.Sprint("n", i), "f"), api.TriggerRequest{})
			if err == nil {
				_, err = w.Client.Wait(ctx, started.Run)
			}
			return err
		})
		harness.Contains(w.b, w.Sched("channel", "list"), "ops")
		w.time(`
			secret list
			secret set NEW ; secret rm NEW
			secret rotate
			pool list
			pool set new 3 ; pool rm new
			channel list
			!channel test ops
			access list
			access whoami
			access key add new viewer ; access key rm new
			access grant user:65534 viewer ; access revoke user:65534
			access namespace
			access namespace n0 --slots 5
			list
			runs
			runs --namespace n0
			why n0/f
			status
			GET /v1/doctor
			GET /metrics`)
	})
}
