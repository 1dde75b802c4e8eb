package tui

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
)

// The golden screens show a canned cluster at a fixed moment, after a bad night.
var moment = time.Date(2027, 3, 9, 2, 10, 0, 0, time.UTC)

func at(seconds int) *time.Time { return new(moment.Add(time.Duration(seconds) * time.Second)) }

func try(number int, state dag.State, start, end int) api.Attempt {
	attempt := api.Attempt{Number: number, Agent: "east", State: state, StartedAt: at(start), FinishedAt: at(end), ExitCode: new(0)}
	if state == dag.Failed {
		attempt.ExitCode, attempt.Reason = new(1), "exit status 1"
		attempt.Excerpt = cannedOutput
	}
	return attempt
}

func ran(id string, start, end int, deps ...string) api.Task {
	return api.Task{ID: id, Type: "shell", State: dag.Success, DependsOn: deps, Attempts: []api.Attempt{try(1, dag.Success, start, end)}}
}

func failedRun() api.RunDetail {
	price := api.Task{ID: "price", Type: "shell", State: dag.Success, DependsOn: []string{"pull", "汇率"}, CopyCount: 4}
	for i := range price.CopyCount {
		price.Copies = append(price.Copies, ran(fmt.Sprintf("price[%d]", i), -2340+10*i, -2280+25*i))
	}
	return api.RunDetail{
		Run: api.Run{ID: "orders@12", Workflow: "orders", State: dag.Failed, ScheduledFor: *at(-2400), StartedAt: at(-2400), FinishedAt: at(-2100),
			DS: "2027-03-09", Cause: "schedule", Version: 3, Reason: "load: exit status 1", Done: 6, Total: 6},
		Tasks: []api.Task{
			ran("pull", -2400, -2340), ran("汇率", -2400, -2390), ran("clean", -2340, -2300, "pull"), price,
			{ID: "load", Type: "shell", State: dag.Failed, Reason: "exit status 1", DependsOn: []string{"clean", "price"},
				Attempts: []api.Attempt{try(1, dag.Failed, -2205, -2170), try(2, dag.Failed, -2140, -2100)}},
			{ID: "notify", Type: "http", State: dag.UpstreamFailed, Reason: "load failed", DependsOn: []string{"load"}},
		},
	}
}

var (
	runningRun = api.Run{ID: "库存同步@840", Workflow: "库存同步", State: dag.Running, ScheduledFor: *at(-42), StartedAt: at(-42), Cause: "schedule", Done: 1, Total: 3}
	waitingRun = api.Run{ID: "report 📈@7", Workflow: "report 📈", State: dag.Waiting, ScheduledFor: *at(-600), Cause: "schedule", Total: 1,
		Reason: "waits for orders of 2027-03-09"}
)

func cannedWorkflows() []api.Workflow {
	recent := func(first dag.State, seconds ...int) (list []api.Outcome) {
		for _, s := range seconds {
			list, first = append(list, api.Outcome{State: first, Took: time.Duration(s) * time.Second}), dag.Success
		}
		return list
	}
	return []api.Workflow{
		{Name: "backup", Schedule: "0 3 * * 0", Words: "at 03:00 on Sunday", Timezone: "UTC", Paused: true},
		{Name: "orders", Schedule: "30 1 * * *", Words: "at 01:30 every day", Timezone: "UTC", Next: at(84000), Version: 3,
			Description: "Loads the day's orders into the warehouse", Latest: new(failedRun().Run),
			Recent: recent(dag.Failed, 300, 240, 200, 180, 120, 130, 125, 120, 110), Attention: "orders@12 failed: load: exit status 1"},
		{Name: "report 📈", Schedule: "0 2 * * 1-5", Words: "at 02:00 on Monday to Friday", Timezone: "UTC", Next: at(85800), Queued: 1,
			Latest: &waitingRun, Recent: recent(dag.Stopped, 5, 20, 21)},
		{Name: "库存同步", Schedule: "@every 5m", Words: "every 5 minutes", Timezone: "Asia/Shanghai", Next: at(258), Running: 1,
			Latest: &runningRun, Recent: recent(dag.Success, 50, 55, 48, 90, 51, 47, 49, 52)},
	}
}

func cannedHistory(q api.HistoryQuery) (entries []api.Entry) {
	if q.Live {
		return []api.Entry{{Run: &runningRun}, {Run: &waitingRun}}
	}
	const day = 86400
	for n := range 9 {
		d := failedRun()
		if n > 0 {
			start := -2400 - (n+2)*day
			d.ID, d.State, d.Reason = fmt.Sprint("orders@", 12-n), dag.Success, ""
			d.ScheduledFor, d.StartedAt, d.FinishedAt = *at(start), at(start), at(start+250-15*n)
			d.Tasks[4].State, d.Tasks[5].State = dag.Success, dag.Success
		}
		e := api.Entry{Run: &d.Run, Seq: uint64(12 - n)}
		for _, t := range d.Tasks {
			e.Tasks = append(e.Tasks, api.TaskState{ID: t.ID, State: t.State})
		}
		entries = append(entries, e)
	}
	if q.Gaps {
		entries = slices.Insert(entries, 1, api.Entry{Gap: &api.Gap{Workflow: "orders", From: *at(-2400 - 2*day), To: *at(-2400 - day), Count: 2,
			Kind: "missed", Reason: "no agent was running"}})
	}
	return entries
}

const cannedOutput = "connecting to warehouse:5432\n\x1b[2J\x1b]0;title\a正在写入 daily_orders 🚚\n" +
	"\x1b[33mWARN\x1b[0m  waiting for a lock on daily_orders, which the session of the nightly vacuum has held since 01:12\n" +
	"\x1b[31mERROR\x1b[0m deadlock detected; the load was rolled back\n"

func cannedLog(q api.LogQuery) api.LogPage {
	page, pos := api.LogPage{Ended: true}, int64(0)
	for text := range strings.Lines(cannedOutput) {
		if q.Backward == (pos < q.Pos) {
			page.Lines = append(page.Lines, api.LogLine{Pos: pos, End: pos + int64(len(text)), Time: *at(-2140 + int(pos/5)), Stream: "stdout", Text: []byte(text)})
		}
		pos += int64(len(text))
	}
	return page
}

const cannedSource = `name: orders
schedule: 30 1 * * *
params: {region: eu}
tasks:
  # The export is ready by 01:15.
  - id: pull
    command: ./pull.sh --day {{ ds }}
`

func answer[In, Out any](give func(In) Out) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		_ = json.NewDecoder(r.Body).Decode(&in) // a GET has no body
		_ = json.NewEncoder(w).Encode(give(in))
	}
}

func always[Out any](out Out) http.HandlerFunc { return answer(func(struct{}) Out { return out }) }

// canned serves the cluster, and returns a client of it.
func canned(t *testing.T, workflows []api.Workflow) *api.Client {
	return cannedBut(t, "workflows", always(workflows))
}

// cannedBut is canned with another handler for one path.
func cannedBut(t *testing.T, replaced string, replacement http.HandlerFunc) *api.Client {
	status := api.Status{Agent: "west", Leader: "east", Writable: true, Agents: 3, Alive: 3, Voters: 3, Tolerates: 1, Running: 1, Slots: 24,
		Summary: "3 voters; 1 machine can fail"}
	mux := http.NewServeMux()
	for path, handler := range map[string]http.HandlerFunc{
		"events": func(w http.ResponseWriter, r *http.Request) {
			always(api.Event{Reset: true, Status: &status})(w, r)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
		"workflows": always(cannedWorkflows()),
		"workflows/orders": always(api.Definition{Name: "orders", Version: 3, Path: "/srv/flows/orders.yaml", Source: cannedSource,
			AppliedAt: *at(-90000), Params: []dag.Param{{Name: "region", Default: "eu"}}}),
		"workflows/orders/state": always([]api.StateValue{{Key: "last_id", Value: "48210", Run: "orders@11", SetAt: *at(-260000)}}),
		"workflows/orders/backfills": always([]api.Backfill{{ID: "orders@b1", State: dag.Running, From: *at(-67 * 86400), To: *at(-37 * 86400),
			Parallel: 2, Total: 31, Running: 2, Succeeded: 17, Failed: 1}}),
		"history":              answer(cannedHistory),
		"log":                  answer(cannedLog),
		"runs/orders@12":       always(failedRun()),
		"runs/orders@12/rerun": always(api.Acted{Run: "orders@12", Tasks: []string{"load", "notify"}}),
		"why": always(api.Why{Answer: "orders@12 failed: load ended with exit status 1, and had no retry left.", Run: "orders@12",
			Details: []string{"notify did not run."}, Repair: "sched rerun orders@12"}),
		"upcoming": always([]api.Upcoming{{Workflow: "库存同步", At: *at(258)}, {Workflow: "库存同步", At: *at(558)}, {Workflow: "orders", At: *at(84000)}}),
		"pools":    always([]api.Pool{{Name: "warehouse", Slots: 4, Running: 4, Ready: 9}, {Name: "mail", Slots: 1}}),
		"channels": always([]api.Channel{
			{Name: "ops", Type: "slack", Default: true, Waiting: 3, Trouble: "it answered 410 Gone: channel_is_archived", TroubleSince: at(-600)},
			{Name: "pager", Type: "webhook", Severities: []dag.Severity{dag.SeverityCritical}, Delivered: at(-7200)},
			{Name: "pulse", Type: "heartbeat", Every: time.Minute},
		}),
		"audit": always([]api.AuditEntry{
			{Seq: 2, At: *at(-300), Actor: "key:billing/ci", Agent: "east", Action: "apply", Namespace: "billing", Subject: "billing/invoices", Detail: "version 4 from /srv/invoices.yaml"},
			{Seq: 1, At: *at(-900), Actor: "user:alice", Agent: "west", Action: "rerun", Namespace: "default", Subject: "orders@12", Detail: "load, notify"},
		}),
		"agents": always([]api.Agent{
			{Name: "east", Role: "standalone", Voter: true, Leader: true, Alive: true, Address: "10.0.0.5:7947", Slots: 8, Running: 1, Version: "1.0.0"},
			{Name: "north", Role: "standalone", Voter: true, Alive: true, Draining: true, Slots: 8, Lag: 12, Skew: -1500 * time.Millisecond},
			{Name: "west", Role: "standalone", Voter: true, Alive: true, Self: true, Slots: 8, Skew: 3 * time.Millisecond},
		}),
	} {
		if path == replaced {
			handler = replacement
		}
		mux.Handle("/v1/"+path, handler)
	}
	dir := t.TempDir()
	listener, err := api.Listen(dir)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	server.Start()
	t.Cleanup(server.Close)
	return api.NewClient(dir)
}
