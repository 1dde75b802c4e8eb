package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"example.com/sched/agent/api"
	"example.com/sched/agent/gate"
	"example.com/sched/raftstore/state"
)

// Limits on the body of a request.
const (
	maxBodyBytes  = 4 << 20
	maxApplyBytes = 128 << 20
)

// replicaPatience is how long a committed write waits for the local replica.
const replicaPatience = 5 * time.Second

// call is one request.
type call struct {
	*http.Request
	route *route
	who   caller
	// namespace is the one that the request names, else the caller's only one, else "".
	namespace string
	synced    bool
	stale     error // why the answer may be out of date
}

// none is the body of a request or an answer that has none.
type none struct{}

// read is serve for a handler that looks at the replica.
func read[In, Out any](s *Server, handle func(*call, In) (Out, error)) endpoint {
	return serve(func(c *call, in In) (Out, error) {
		s.catchUp(c)
		return handle(c, in)
	})
}

func (s *Server) catchUp(c *call) {
	if !c.synced {
		c.synced, c.stale = true, s.cfg.Cluster.Sync(c.Context())
	}
}

func serve[In, Out any](handle func(*call, In) (Out, error)) endpoint {
	return serveUpTo(maxBodyBytes, handle)
}

func serveUpTo[In, Out any](limit int64, handle func(*call, In) (Out, error)) endpoint {
	return endpoint{in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](), handle: func(w http.ResponseWriter, c *call) {
		if c.ContentLength > maxBodyBytes {
			_ = http.NewResponseController(w).SetReadDeadline(deadlineFor(min(c.ContentLength, limit))) // a writer without deadlines has no connection
		}
		var out Out
		in, err := decode[In](w, c.Request, limit)
		if err == nil && c.route.scope == ofBody {
			err = c.resolve(subjectOf(&in))
		}
		if err == nil {
			out, err = handle(c, in)
		}
		answer(w, c, out, err)
	}}
}

func answer[Out any](w http.ResponseWriter, c *call, out Out, err error) {
	if c.route.scope != public {
		markStale(w, c.stale)
	}
	if err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, http.StatusOK, out)
}

// slowestRate is the least bytes a second at which a client must send or read.
const slowestRate = 64 << 10

func deadlineFor(size int64) time.Time {
	return time.Now().Add(gate.Usual().Stall + time.Duration(size/slowestRate)*time.Second)
}

func decode[In any](w http.ResponseWriter, r *http.Request, limit int64) (in In, err error) {
	if r.ContentLength == 0 {
		return in, nil
	}
	if r.ContentLength < limit {
		body := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit))
		body.DisallowUnknownFields()
		if err = body.Decode(&in); err == nil {
			// Only once the body is read does net/http notice a client that goes away.
			if _, err = body.Token(); err == nil {
				err = errors.New("there is more after its end")
			}
		}
		if errors.Is(err, io.EOF) {
			return in, nil
		}
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); !tooLarge {
			return in, fail(api.Invalid, "the request is not the JSON that %s takes: %.200v%s", r.Pattern, err, webhookHint(r))
		}
	}
	return in, fail(api.Invalid, "the request is over the limit of %d MiB; send it in parts", limit>>20)
}

// number reads a parameter of the query. One that is absent is 0.
func (c *call) number(name string) (int, error) {
	text := c.URL.Query().Get(name)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, fail(api.Invalid, "%s is %.40q; it must be a whole number, 0 or more", name, text)
	}
	return n, nil
}

// truth reads a parameter of the query. One that is absent is false.
func (c *call) truth(name string) (bool, error) {
	text := cmp.Or(c.URL.Query().Get(name), "false")
	is, err := strconv.ParseBool(text)
	if err != nil {
		return false, fail(api.Invalid, "%s is %.40q; it must be true or false", name, text)
	}
	return is, nil
}

// pageSize checks how many items a request asks for. 0 asks for the usual number.
func pageSize(asked, usual int) (int, error) {
	if asked < 0 || asked > api.MaxPage {
		return 0, fail(api.Invalid, "an answer holds from 1 to %d items, not %d; ask for one page at a time", api.MaxPage, asked)
	}
	if asked == 0 {
		return usual, nil
	}
	return asked, nil
}

func markStale(w http.ResponseWriter, stale error) {
	if stale != nil {
		w.Header().Set(api.StaleHeader, url.QueryEscape(stale.Error()))
	}
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	data, err := json.Marshal(body)
	if err != nil {
		writeError(w, fail(api.Internal, "cannot write the answer: %v", err))
		return
	}
	writeBody(w, status, "application/json", data)
}

func writeBody(w http.ResponseWriter, status int, media string, data []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(deadlineFor(int64(len(data)))) // a writer without deadlines has no connection
	w.Header().Set("Content-Type", media)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status)
	_, _ = w.Write(data) // a client that went away needs no answer
}

var httpStatus = map[api.Code]int{
	api.Invalid:      http.StatusBadRequest,
	api.NotFound:     http.StatusNotFound,
	api.Conflict:     http.StatusConflict,
	api.Forbidden:    http.StatusForbidden,
	api.Unauthorized: http.StatusUnauthorized,
	api.TooMany:      http.StatusTooManyRequests,
	api.Unavailable:  http.StatusServiceUnavailable,
}

func writeError(w http.ResponseWriter, err error) {
	failure := &api.Error{Code: codeOf(err), Message: err.Error()}
	status, known := httpStatus[failure.Code]
	if !known {
		status = http.StatusInternalServerError
	}
	writeJSON(w, status, failure)
}

func codeOf(err error) api.Code {
	if failure, ok := errors.AsType[*api.Error](err); ok {
		return failure.Code
	}
	if refusal, ok := errors.AsType[*state.Refusal](err); ok {
		return api.Code(refusal.Kind)
	}
	return api.Unavailable
}

func fail(code api.Code, format string, args ...any) error {
	return &api.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// write commits a request's command. The replica is then up to date, whatever
// an earlier catchUp found.
func (s *Server) write(c *call, command state.Command) (reply state.Reply, err error) {
	if reply, err = s.propose(c.Context(), command); err != nil {
		return reply, err
	}
	ctx, cancel := context.WithTimeout(c.Context(), replicaPatience)
	defer cancel()
	if c.stale = nil; s.cfg.Machine.WaitIndex(ctx, reply.Index) != nil {
		c.stale = errors.New("the change is made, but this agent has not received it yet")
	}
	return reply, nil
}

func (s *Server) propose(ctx context.Context, command state.Command) (state.Reply, error) {
	command.ID = rand.Text()
	return s.cfg.Cluster.Propose(ctx, command)
}

// command is write for a request that is answered with nothing.
func (s *Server) command(c *call, command state.Command) (none, error) {
	_, err := s.write(c, command)
	return none{}, err
}
