package httptask

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/sched/dag"
)

const (
	token = "s3cret/token"
	value = `a "b"/&c=é\`
)

type outcome struct {
	outputs map[string]string
	log     string
	err     error
}

// run runs a task, and holds for every test that the token is never shown.
func run(ctx context.Context, t *testing.T, request dag.HTTP, wanted ...string) outcome {
	t.Helper()
	var log strings.Builder
	v := &dag.Values{DS: "2028-03-01", Item: value}
	lookup := func(name string) (string, bool) { return token, name == "TOKEN" }
	pairs, err := Run(ctx, &dag.Task{HTTP: &request}, v, "key-1", lookup, &log, wanted)
	o := outcome{outputs: map[string]string{}, log: log.String(), err: err}
	for _, p := range pairs {
		o.outputs[p.Name] = p.Value
	}
	if shown := fmt.Sprint(o.outputs, o.log, o.err); strings.Contains(shown, "s3cret") {
		t.Errorf("the token is shown: %s", shown)
	}
	return o
}

func (o outcome) wantError(t *testing.T, part string) {
	t.Helper()
	if o.err == nil || !strings.Contains(o.err.Error(), part) {
		t.Errorf("got error %v, want one with %q", o.err, part)
	}
}

func (o outcome) wantOutputs(t *testing.T, want map[string]string) {
	t.Helper()
	if o.err != nil || !maps.Equal(o.outputs, want) {
		t.Errorf("got %q, %v; want %q", o.outputs, o.err, want)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func answer(t *testing.T, status int, body string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

func TestRequest(t *testing.T) {
	seen := make(chan string, 1)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request := strings.Join([]string{r.Method, r.Host, r.URL.EscapedPath(), r.FormValue("q"), r.FormValue("k"),
			r.Header.Get("Authorization"), r.Header.Get("Idempotency-Key"), r.Header.Get("Content-Type"), string(body)}, "\n")
		seen <- request
		_, _ = io.WriteString(w, request+r.URL.RawQuery)
	})
	o := run(t.Context(), t, dag.HTTP{
		Method: "POST", URL: url + "/{{ ds }}/{{ item }}?q={{ item }}&k=${TOKEN}", Body: `{"a": "{{ item }}", "k": "${TOKEN}"}`,
		Headers: []dag.Pair{{Name: "authorization", Value: "Bearer ${TOKEN}"}, {Name: "Host", Value: "api.test"}},
	}, "body")
	if o.err != nil || !strings.Contains(o.log, "200 OK\n") || !strings.Contains(o.outputs["body"], "Bearer ${TOKEN}") {
		t.Fatalf("got %+v", o)
	}
	want := strings.Join([]string{"POST", "api.test", "/2028-03-01/a%20%22b%22%2F%26c%3D%C3%A9%5C", value, token,
		"Bearer " + token, "key-1", "application/json", `{"a": "a \"b\"/&c=é\\", "k": "s3cret/token"}`}, "\n")
	if got := <-seen; got != want {
		t.Errorf("the server got\n%s\nwant\n%s", got, want)
	}
}

func TestStatus(t *testing.T) {
	url := answer(t, http.StatusNotFound, "no such report")
	o := run(t.Context(), t, dag.HTTP{URL: url})
	o.wantError(t, "404 Not Found, not a 2xx")
	if o.outputs["status"] != "404" || !strings.Contains(o.log, "no such report\n") {
		t.Errorf("got %+v", o)
	}
	run(t.Context(), t, dag.HTTP{URL: url, Expect: []int{404}}).wantOutputs(t, map[string]string{"status": "404"})
	run(t.Context(), t, dag.HTTP{URL: answer(t, 200, ""), Expect: []int{201, 204}}).wantError(t, "200 OK, not 201 or 204")
}

func TestOutputs(t *testing.T) {
	url := answer(t, 200, "\ufeff"+` {"id": 12345678901234567890, "status": "done", "none": null, "a.b": 1, "other": 2,
		"data": {"items": [{"name": "é\n"}, null, true]}}`)
	o := run(t.Context(), t, dag.HTTP{URL: url},
		"id", "id", "status", "body.status", "none", "a.b", "data.items", "data.items.0.name", "data.items.1", "data.items.3", "id.x", "nope")
	o.wantOutputs(t, map[string]string{
		"status": "200", "id": "12345678901234567890", "body.status": "done", "none": "", "a.b": "1",
		"data.items": `[{"name":"é\n"},null,true]`, "data.items.0.name": "é\n", "data.items.1": "",
	})
	if !strings.Contains(o.log, `no output "nope"`) {
		t.Errorf("log = %s", o.log)
	}
	run(t.Context(), t, dag.HTTP{URL: answer(t, 200, "<p>")}, "body", "id").wantOutputs(t, map[string]string{"status": "200", "body": "<p>"})
	run(t.Context(), t, dag.HTTP{URL: answer(t, 200, "\xff")}, "body").wantError(t, "not UTF-8")
}

func TestFieldsComeOnlyFromWholeJSON(t *testing.T) {
	for body, id := range map[string]string{
		`{"id": 1, "\u0069d" : 2 }`: "2", "{\"name\": \"\xff\", \"id\": 3}": "3",
		`{"id": 1`: "", `{"id": 1,}`: "", `{"id": 1]`: "", `{"id": 1, "a": [}`: "", `{"id": 1} {"id": 2}`: "", `"id"`: "", "": "",
	} {
		want := map[string]string{"status": "200"}
		if id != "" {
			want["id"] = id
		}
		run(t.Context(), t, dag.HTTP{URL: answer(t, 200, body)}, "id").wantOutputs(t, want)
	}
}

func TestALargeResponseFailsOnlyIfItIsWanted(t *testing.T) {
	request := dag.HTTP{URL: answer(t, 200, `{"big": "`+strings.Repeat("x", dag.MaxOutputBytes)+`", "id": 7}`)}
	run(t.Context(), t, request).wantOutputs(t, map[string]string{"status": "200"})
	run(t.Context(), t, request, "id").wantOutputs(t, map[string]string{"status": "200", "id": "7"})
	run(t.Context(), t, request, "body").wantError(t, `output "body" takes the task past its limit`)
	run(t.Context(), t, request, "big").wantError(t, `output "big" takes the task past its limit`)
}

func TestCancelEndsTheRequest(t *testing.T) {
	for _, answered := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		gone := make(chan struct{})
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if answered {
				w.(http.Flusher).Flush()
			}
			cancel()
			<-r.Context().Done()
			close(gone)
		})
		if o := run(ctx, t, dag.HTTP{URL: url}); !errors.Is(o.err, context.Canceled) {
			t.Errorf("got %v", o.err)
		}
		<-gone
	}
}

func TestFaults(t *testing.T) {
	var requests atomic.Int32
	drops := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/half":
			w.Header().Set("Content-Length", "100")
		case "/drop":
			requests.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	run(t.Context(), t, dag.HTTP{URL: drops + "/half"}).wantError(t, "broke off")
	run(t.Context(), t, dag.HTTP{URL: drops}).wantOutputs(t, map[string]string{"status": "200"})
	run(t.Context(), t, dag.HTTP{Method: "POST", URL: drops + "/drop?k=${TOKEN}"}).wantError(t, "without answering")
	if n := requests.Load(); n != 1 {
		t.Errorf("one attempt sent %d requests", n)
	}
	run(t.Context(), t, dag.HTTP{URL: drops + "/${NOPE}"}).wantError(t, "${NOPE} is not set")
	run(t.Context(), t, dag.HTTP{URL: "${TOKEN}"}).wantError(t, "does not give an address")

	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	run(t.Context(), t, dag.HTTP{URL: untrusted.URL}).wantError(t, "certificate")
}

func TestRedirects(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s key=%s referer=%s body=%s", r.Method, r.Header.Get("X-Key"), r.Referer(), body)
	}
	other := serve(t, echo)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.FormValue("status"))
		if err != nil {
			echo(w, r)
			return
		}
		http.Redirect(w, r, map[string]string{"/here": "/end", "/away": other, "/loop": r.RequestURI}[r.URL.Path], status)
	})
	post := func(path, body string, expect ...int) outcome {
		headers := []dag.Pair{{Name: "X-Key", Value: "k"}}
		return run(t.Context(), t, dag.HTTP{Method: "POST", URL: url + path, Body: body, Headers: headers, Expect: expect}, "body")
	}
	for path, want := range map[string]string{
		"/here?status=307": "POST key=k referer= body=b",
		"/here?status=303": "GET key=k referer= body=",
		"/away?status=308": "POST key= referer= body=b",
	} {
		post(path, "b").wantOutputs(t, map[string]string{"status": "200", "body": want})
	}
	post("/here?status=302", "b", 302).wantOutputs(t, map[string]string{"status": "302", "body": ""})
	post("/here?status=301", "b").wantError(t, "turn the POST into a GET")
	post("/away?status=307", "${TOKEN}").wantError(t, "another server")
	post("/loop?status=307", "b").wantError(t, "10 redirects")
}
