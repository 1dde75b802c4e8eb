package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"example.com/sched/agent/peer"
	"example.com/sched/raftstore/state"
)

// maxMessage is well above the largest command that the API lets through.
const maxMessage = 256 << 20

// A call is given up after callLimit, and a second for each slowestRate bytes.
// That is for a dead connection: a dead leader is noticed much sooner.
const (
	callLimit   = 10 * time.Second
	slowestRate = 128 << 10
)

// formatHeader carries the newest format that the caller knows.
const formatHeader = "Sched-Format"

// checkFormat refuses a caller that could not read the log. A newer one keeps
// to the format in force.
func (c *Cluster) checkFormat(r *http.Request) error {
	known, _ := strconv.Atoi(r.Header.Get(formatHeader))
	return c.Machine().View(func(r *state.Reader) error {
		if known < r.Format() {
			return refuse(state.Forbidden, "the cluster of agent %s uses format %d, and this sched knows only %d; upgrade it", c.config.Name, r.Format(), known)
		}
		return nil
	})
}

// failure is an error on its way between agents.
type failure struct {
	Message string            `json:"message"`
	Kind    state.RefusalKind `json:"kind,omitempty"` // empty if it is worth trying again
	Removed bool              `json:"removed,omitempty"`
}

// removedError says that the cluster has removed the agent that called it.
type removedError struct{ *state.Refusal }

func (e removedError) Unwrap() error { return e.Refusal }

func removed(name string) error {
	return removedError{&state.Refusal{Kind: state.Forbidden, Message: fmt.Sprintf(
		"agent %s was removed from its cluster; to use this machine again, start it with an empty data folder and a new token", name)}}
}

func refuse(kind state.RefusalKind, format string, args ...any) error {
	return &state.Refusal{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// isRefusal reports whether asking again would get the same answer.
func isRefusal(err error) bool {
	_, ok := errors.AsType[*state.Refusal](err)
	return ok
}

func fail(w http.ResponseWriter, err error) {
	f, status := failure{Message: err.Error()}, http.StatusServiceUnavailable
	if refusal, ok := errors.AsType[*state.Refusal](err); ok {
		f.Kind, status = refusal.Kind, http.StatusForbidden
	}
	_, f.Removed = errors.AsType[removedError](err)
	w.Header().Set("Content-Type", failureType)
	w.WriteHeader(status)
	_, _ = w.Write(state.Encode(&f))
}

const failureType = "application/vnd.sched.failure+cbor"

func readFailure(resp *http.Response) error {
	f, err := read[failure](resp.Body)
	if err != nil || resp.Header.Get("Content-Type") != failureType {
		return fmt.Errorf("the other agent answered %s; is it another version of sched?", resp.Status)
	}
	switch refusal := (&state.Refusal{Kind: f.Kind, Message: f.Message}); {
	case f.Removed:
		return removedError{refusal}
	case f.Kind != "":
		return refusal
	}
	return errors.New(f.Message)
}

func read[T any](body io.Reader) (*T, error) {
	data, err := io.ReadAll(io.LimitReader(body, maxMessage))
	if err != nil {
		return nil, err
	}
	return state.Decode[T](data)
}

// send makes one call to another agent. It also returns a way to learn who
// answered, which costs the check of a signature.
func send[Out, In any](ctx context.Context, c *Cluster, to peer.Target, path string, in *In) (*Out, func() peer.Caller, error) {
	body := state.Encode(in)
	ctx, cancel := context.WithTimeout(ctx, callLimit+time.Duration(len(body)/slowestRate)*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, path, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set(formatHeader, strconv.Itoa(state.Format))
	req.Header["Idempotency-Key"] = nil // lets net/http try again if a pooled connection is dead
	resp, err := to(req)
	if errors.Is(err, peer.ErrSuperseded) {
		c.quit(peer.ErrSuperseded)
	}
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	callee := func() peer.Caller { return c.network.Callee(resp) }
	if resp.StatusCode != http.StatusOK {
		err := readFailure(resp)
		if _, ok := errors.AsType[removedError](err); ok && callee().Master {
			c.quit(err)
		}
		return nil, callee, err
	}
	out, err := read[Out](resp.Body)
	return out, callee, err
}

// quit ends the part of an agent that has learnt of its removal.
func (c *Cluster) quit(reason error) {
	if c.leaving.Load() {
		reason = ErrLeft
	}
	c.stop(reason)
}

// handle answers the calls to one path.
func handle[In, Out any](c *Cluster, path string, do func(context.Context, peer.Caller, *In) (*Out, error)) {
	c.routes.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		if err := c.checkFormat(r); err != nil {
			fail(w, err)
			return
		}
		in, err := read[In](r.Body)
		if err != nil {
			fail(w, fmt.Errorf("cannot read the request: %w", err))
			return
		}
		out, err := do(withAskerOf(r), peer.CallerOf(r), in)
		if err != nil {
			fail(w, err)
			return
		}
		_, _ = w.Write(state.Encode(out))
	})
}

func (c *Cluster) route() {
	handle(c, joinPath, c.answerJoin)
	handle(c, greetPath, c.answerGreeting)
	proposal.offer(c)
	readIndex.offer(c)
	heartbeat.offer(c)
	rollCall.offer(c)
	admission.offer(c)
	removal.offer(c)
	renewal.offer(c)
	sealing.offer(c)
	rotation.offer(c)
	handle(c, giveKeyPath, c.takeKey)
	handle(c, askKeyPath, c.lendKey)
}

// answer turns away strangers and removed agents, and says why.
func (c *Cluster) answer(w http.ResponseWriter, r *http.Request) {
	caller := peer.CallerOf(r)
	c.noteCall(caller.ID)
	switch a, _ := c.agent(caller.ID); {
	case c.ctx.Err() != nil:
		fail(w, fmt.Errorf("agent %s is stopping", c.config.Name))
	case a.Removed:
		fail(w, removed(a.Name))
	case caller.Stranger != nil && r.URL.Path != joinPath:
		fail(w, refuse(state.Forbidden, "agent %s refuses the caller: %v", c.config.Name, caller.Stranger))
	default:
		c.routes.ServeHTTP(w, r)
	}
}

// servicePrefix sets the paths of Serve apart from the cluster's own.
const servicePrefix = "/service"

// Serve has handler answer what other agents send with Call. It is called once.
func (c *Cluster) Serve(handler http.Handler) {
	c.routes.Handle(servicePrefix+"/", http.StripPrefix(servicePrefix, handler))
}

// Call sends a request, whose URL has only a path, to what an agent Serves.
func (c *Cluster) Call(ctx context.Context, agent string, req *http.Request) (*http.Response, error) {
	if a, _ := c.agent(agent); a.Removed {
		return nil, errors.New("it is no longer in the cluster")
	}
	req = req.Clone(ctx)
	req.URL.Path = servicePrefix + req.URL.Path
	resp, err := c.network.Agent(agent)(req)
	if err == nil && resp.Header.Get("Content-Type") == failureType {
		defer resp.Body.Close()
		return nil, readFailure(resp)
	}
	return resp, err
}
