package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Client calls one agent. It is safe for concurrent use.
type Client struct {
	http           *http.Client
	base           string // the URL before /v1
	key, namespace string
	stale          atomic.Pointer[string]
}

// NewClient returns a client of the agent whose data folder is dir.
func NewClient(dir string) *Client { return socketClient(dir, time.Time{}) }

// socketClient takes nothing at the socket for an agent that is starting, until
// the given time.
func socketClient(dir string, until time.Time) *Client {
	absent := func(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) }
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := Dial(ctx, dir)
		for absent(err) && time.Now().Before(until) && ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
			conn, err = Dial(ctx, dir)
		}
		if absent(err) {
			return nil, &NoAgentError{Dir: dir, Err: err}
		}
		if errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("%w; only the agent's own user and root get in, until one of them runs `sched access grant user:%d viewer`", err, os.Geteuid())
		}
		return conn, err
	}
	return &Client{base: socketBase, http: &http.Client{Transport: &http.Transport{
		DialContext: dial, MaxIdleConnsPerHost: 16, IdleConnTimeout: idleFor, DisableCompression: true,
	}}}
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Stale says why the last answer may be out of date, or is empty.
func (c *Client) Stale() string {
	if reason := c.stale.Load(); reason != nil {
		return *reason
	}
	return ""
}

type none struct{}

// send returns the body of a successful response.
func send[In any](ctx context.Context, c *Client, method, path string, in In) (io.ReadCloser, error) {
	var body io.Reader
	if method == http.MethodPost || method == http.MethodPut {
		data, err := json.Marshal(in)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(data)
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base+"/v1"+path, body)
	if err != nil {
		return nil, err
	}
	c.address(req)
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, errors.Unwrap(err) // the URL means nothing to a user
	}
	stale, _ := url.QueryUnescape(resp.Header.Get(StaleHeader))
	c.stale.Store(&stale)
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	failure := &Error{}
	if json.NewDecoder(resp.Body).Decode(failure) != nil {
		return nil, c.strange(resp)
	}
	return nil, failure
}

func call[Out, In any](ctx context.Context, c *Client, method, path string, in In) (Out, error) {
	var out Out
	body, err := send(ctx, c, method, path, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	// encoding/json takes twice as long: 130 ms for a list of 5,000 workflows.
	err = jsonv2.UnmarshalRead(body, &out, jsonv1.FormatDurationAsNano(true))
	return out, err
}

func get[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	return call[Out](ctx, c, http.MethodGet, path, none{})
}

func post[Out, In any](ctx context.Context, c *Client, path string, in In) (Out, error) {
	return call[Out](ctx, c, http.MethodPost, path, in)
}

func do[In any](ctx context.Context, c *Client, method, path string, in In) error {
	_, err := call[none](ctx, c, method, path, in)
	return err
}

// PulseEvery is how often a stream has an empty event, which shows that the
// agent is neither frozen nor cut off.
const PulseEvery = 4 * time.Second

// Watch calls handle with each change until ctx ends or the agent goes away.
// It always returns an error.
func (c *Client) Watch(ctx context.Context, handle func(Event)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(3*PulseEvery, func() { cancel(errors.New("it has stopped answering")) })
	defer silence.Stop()
	body, err := send(ctx, c, http.MethodGet, "/events", none{})
	if err != nil {
		return err
	}
	defer body.Close()
	for events := json.NewDecoder(body); ; {
		var e Event
		if err := events.Decode(&e); err != nil {
			return fmt.Errorf("lost the agent: %w", err)
		}
		silence.Stop()
		if e.Reset || e.Status != nil || len(e.Workflows)+len(e.Deleted)+len(e.Runs) > 0 {
			handle(e)
		}
		silence.Reset(3 * PulseEvery)
	}
}
