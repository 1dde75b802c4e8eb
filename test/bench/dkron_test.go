package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"example.com/sched/test/harness"
)

// dkronBinary names a Dkron 4 to compare with.
var dkronBinary = os.Getenv("SCHED_BENCH_DKRON")

// dkron is a Dkron cluster on loopback with its defaults, but no usage reports.
type dkron struct {
	b    *testing.B
	url  string
	work string
	pid  int
	http *http.Client
	stop func()
}

// withDkron adds Dkron to the rivals, if there is one. Its addresses cannot be
// relayed, so in a slow cluster only its disks are slow.
func withDkron(b *testing.B, s setup, prepare func(*dkron) measure, rivals ...rival) []rival {
	if dkronBinary == "" {
		return rivals
	}
	return append(rivals, rival{"Dkron", prepare(startDkron(b, s))})
}

func startDkron(b *testing.B, s setup) *dkron {
	d := &dkron{b: b, work: b.TempDir(), http: eightConnections()}
	var servers []*exec.Cmd
	d.stop = func() {
		for _, cmd := range servers {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // with its plugins
			_ = cmd.Wait()
		}
		servers = nil
	}
	b.Cleanup(d.stop)
	seed := freeAddress(b)
	for i := range s.agents {
		gossip, api := seed, freeAddress(b)
		_, rpc, _ := net.SplitHostPort(freeAddress(b))
		var join []string
		if i > 0 {
			gossip, join = freeAddress(b), []string{"--retry-join", seed, "--retry-interval", "200ms"}
		}
		cmd := exec.Command(dkronBinary, slices.Concat([]string{"agent", "--server", "--disable-usage-stats", "--node-name", fmt.Sprint("n", i),
			"--bootstrap-expect", fmt.Sprint(s.agents), "--bind-addr", gossip, "--advertise-addr", gossip, "--rpc-port", rpc,
			"--http-addr", api, "--data-dir", b.TempDir()}, join)...)
		cmd.Dir, cmd.SysProcAttr = d.work, &syscall.SysProcAttr{Setpgid: true}
		s.launch(b, func() {
			if err := cmd.Start(); err != nil {
				b.Fatal(err)
			}
		})
		if servers = append(servers, cmd); i == 0 {
			d.url, d.pid = "http://"+api+"/v1", cmd.Process.Pid
		}
	}
	harness.Eventually(b, func() error { return d.tryDefine("ready", "@manually", "", "true") })
	return d
}

type dkronJob struct {
	Name      string            `json:"name"`
	Schedule  string            `json:"schedule"`
	Parent    string            `json:"parent_job"`
	Tags      map[string]string `json:"tags"`
	Executor  string            `json:"executor"`
	Config    map[string]string `json:"executor_config"`
	Successes int               `json:"success_count"`
}

func (d *dkron) call(method, path string, in dkronJob) (out dkronJob, err error) {
	body, _ := json.Marshal(in) // strings always encode
	req, err := http.NewRequest(method, d.url+path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	resp, err := d.http.Do(req)
	if err != nil {
		return out, err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return out, fmt.Errorf("%s %s: %s", method, path, resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&out)
	return out, err
}

// tryDefine makes a job that runs on one node.
func (d *dkron) tryDefine(name, schedule, parent, command string) error {
	_, err := d.call(http.MethodPost, "/jobs", dkronJob{
		Name: name, Schedule: schedule, Parent: parent, Tags: map[string]string{"dc": "dc1:1"},
		Executor: "shell", Config: map[string]string{"command": command, "shell": "true", "cwd": d.work},
	})
	return err
}

func (d *dkron) define(name, schedule, parent, command string) {
	if err := d.tryDefine(name, schedule, parent, command); err != nil {
		d.b.Fatal(err)
	}
}

// run starts a job, and waits until another has recorded so many successes.
func (d *dkron) run(first, last string, successes int) {
	_, err := d.call(http.MethodPost, "/jobs/"+first+"/run", dkronJob{})
	for deadline := time.Now().Add(harness.Patience); err == nil; time.Sleep(2 * time.Millisecond) {
		var job dkronJob
		if job, err = d.call(http.MethodGet, "/jobs/"+last, dkronJob{}); job.Successes >= successes {
			return
		} else if time.Now().After(deadline) {
			err = fmt.Errorf("job %s has %d successes, not %d", last, job.Successes, successes)
		}
	}
	d.b.Error(err)
}
