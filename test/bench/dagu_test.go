package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/sched/test/harness"
)

// daguBinary names a Dagu 2 to compare with.
var daguBinary = os.Getenv("SCHED_BENCH_DAGU")

// dagu is a Dagu with a home of its own. It inherits only PATH, so no licence
// key, tunnel, bot or Git remote of the user's can make it reach out.
type dagu struct {
	b          *testing.B
	home, work string
	address    string
	http       *http.Client
	server     *exec.Cmd
}

// withDagu adds Dagu to the rivals of one ordinary machine, if there is one. It
// takes part in no more than so many rounds, some of which take it a minute.
func withDagu(b *testing.B, s setup, rounds int, prepare func(*dagu) measure, rivals ...rival) []rival {
	if daguBinary == "" || s != one {
		return rivals
	}
	return append(rivals, rival{"Dagu", atMost(rounds, prepare(newDagu(b)))})
}

func newDagu(b *testing.B) *dagu {
	d := &dagu{b: b, home: b.TempDir(), work: b.TempDir(), address: freeAddress(b), http: eightConnections()}
	b.Cleanup(d.stop)
	return d
}

func (d *dagu) command(args ...string) *exec.Cmd {
	host, port, _ := net.SplitHostPort(d.address)
	cmd := exec.Command(daguBinary, args...)
	cmd.Dir, cmd.Env = d.work, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + d.home, "TMPDIR=" + d.home, "DAGU_HOME=" + d.home, "DAGU_TZ=UTC",
		"DAGU_HOST=" + host, "DAGU_PORT=" + port, "DAGU_AUTH_MODE=none",
		"DAGU_CHECK_UPDATES=false", "DAGU_COORDINATOR_ENABLED=false", "DAGU_SKIP_EXAMPLES=true",
	}
	return cmd
}

// serve starts the server and the scheduler, and waits until they accept a workflow.
func (d *dagu) serve() {
	d.server = d.command("start-all")
	// Runs outlive the server. They inherit this pipe, so Wait waits for them too.
	d.server.Stdout, d.server.WaitDelay = io.Discard, harness.Patience
	if err := d.server.Start(); err != nil {
		d.b.Fatal(err)
	}
	request := fmt.Sprintf(`{"name": "ready%d", "spec": "steps: [{command: 'true'}]"}`, d.server.Process.Pid)
	harness.Eventually(d.b, func() error {
		_, err := d.post("/dags", request)
		return err
	})
}

func (d *dagu) stop() {
	if d.server != nil {
		_ = d.server.Process.Kill() // it may have failed to start
		_ = d.server.Wait()
		d.server = nil
	}
}

// post returns the status of the run that the answer holds, if any.
func (d *dagu) post(path, body string) (status string, err error) {
	resp, err := d.http.Post("http://"+d.address+"/api/v1"+path, "application/json", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	var answer struct {
		Message string
		DAGRun  struct{ StatusLabel string }
	}
	if err = json.NewDecoder(resp.Body).Decode(&answer); resp.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("POST %s: %s: %s", path, resp.Status, answer.Message)
	}
	return answer.DAGRun.StatusLabel, err
}

// define writes a workflow of so many steps with one command. They form a chain
// unless the settings say otherwise.
func (d *dagu) define(name, settings string, steps int, command string) {
	var yaml strings.Builder
	fmt.Fprintf(&yaml, "%s\nworking_dir: %q\nsteps:\n", settings, d.work)
	for i := range steps {
		fmt.Fprintf(&yaml, "  - {name: t%d, command: %q}\n", i, command)
	}
	dir := filepath.Join(d.home, "dags")
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(yaml.String()), 0o600)
	}
	if err != nil {
		d.b.Fatal(err)
	}
}

// defineMany makes workflows that are due each year at a minute.
func (d *dagu) defineMany(count int, due time.Time, command string) {
	for i := range count {
		d.define(fmt.Sprint("w", i), "schedule: "+due.UTC().Format("'4 15 2 1 *'"), 1, command)
	}
}

// started times `dagu start`, which runs a workflow with no server and no polling.
func (d *dagu) started(name string) measure {
	return timed(func() { harness.Must(d.b, d.command("start", "--quiet", name)) })
}

// run has the server run a workflow, and waits until it is recorded.
func (d *dagu) run(name string) {
	if status, err := d.post("/dags/"+name+"/start-sync", `{"timeout": 60}`); status != "succeeded" {
		d.b.Errorf("a run of %s is %q: %v", name, status, err)
	}
}
