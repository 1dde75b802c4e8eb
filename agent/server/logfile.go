package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"time"

	"example.com/sched/agent/api"
	"example.com/sched/agent/worker"
	"example.com/sched/dag"
	"example.com/sched/exec/tasklog"
)

// How long another agent may take to acknowledge a request for a log.
const (
	peerPatience = 3 * time.Second
	lostPatience = 500 * time.Millisecond
)

// logRequest asks the agent that ran an attempt for lines. Of Query, the fields
// that name the attempt do not count.
type logRequest struct {
	Run   uint64       `json:"run"` // its Seq
	Token dag.Token    `json:"token"`
	Query api.LogQuery `json:"query"`
	// Joined travels in the URL, where an agent that does not know it ignores it.
	Joined bool `json:"-"`
}

type logAnswer struct {
	Lines   []api.LogLine `json:"lines,omitempty"`
	AtEnd   bool          `json:"at_end,omitempty"`  // nothing follows as yet; only if joined
	Missing bool          `json:"missing,omitempty"` // there is no file, as when nothing was written
	// BudgetReached comes with Missing; see worker.BudgetReached.
	BudgetReached time.Time `json:"budget_reached,omitzero"`
	Failure       string    `json:"failure,omitempty"` // only between agents
}

// readLog reads a log of this agent. A wait ends only with lines or with ctx.
func (s *Server) readLog(ctx context.Context, req logRequest) (logAnswer, error) {
	path, err := look(s, func(v *view) (string, error) { return worker.LogPath(s.cfg.Dir, v.Cluster(), req.Run, req.Token), nil })
	if err != nil {
		return logAnswer{}, err
	}
	log := tasklog.Open(path)
	defer log.Close()
	lines, err := readLines(ctx, log, req.Query)
	if req.Query.Wait && len(lines) == 0 && err == nil {
		err = s.growth.await(ctx, path, func() (enough bool, err error) {
			lines, err = readLines(ctx, log, req.Query)
			return len(lines) > 0, err
		})
	}
	var answer logAnswer
	for _, l := range lines {
		if last := len(answer.Lines) - 1; req.Joined && last >= 0 && continues(&answer.Lines[last], l) {
			answer.Lines[last].End, answer.Lines[last].Text = l.End, append(answer.Lines[last].Text, l.Text...)
		} else {
			answer.Lines = append(answer.Lines, api.LogLine{Pos: l.Pos, End: l.End, Time: l.Time, Stream: string(l.Stream), Text: l.Text})
		}
	}
	if req.Joined && len(lines) > 0 && err == nil {
		next, err := log.After(lines[len(lines)-1].End, 1)
		answer.AtEnd = err == nil && len(next) == 0
	}
	if len(lines) == 0 {
		_, statErr := os.Stat(path)
		if answer.Missing = errors.Is(statErr, fs.ErrNotExist); answer.Missing {
			answer.BudgetReached = worker.BudgetReached(s.cfg.Dir)
		}
	}
	return answer, err
}

// continues reports whether a line was written in one go with those before it.
func continues(before *api.LogLine, l tasklog.Line) bool {
	return l.Stream != tasklog.Note && before.Stream == string(l.Stream) && before.Time.Equal(l.Time)
}

func readLines(ctx context.Context, log *tasklog.Reader, q api.LogQuery) ([]tasklog.Line, error) {
	switch {
	case q.Search != "":
		line, found, err := log.Search(ctx, q.Search, q.Pos, q.Backward)
		if !found {
			return nil, err
		}
		return []tasklog.Line{line}, err
	case q.Backward:
		return log.Before(q.Pos, q.Limit)
	}
	return log.After(q.Pos, q.Limit)
}

// serveLog sends its header at once, so that the caller can tell a long wait or
// search from an agent that does not answer.
func (s *Server) serveLog(w http.ResponseWriter, r *http.Request) {
	req, err := decode[logRequest](w, r, maxBodyBytes)
	if err != nil {
		writeError(w, err)
		return
	}
	req.Joined = r.URL.Query().Has("joined")
	ctx, done := s.whileOpen(r.Context())
	defer done()
	out := http.NewResponseController(w)
	defer interruptWrites(s.open, out)()
	if out.Flush() != nil {
		return
	}
	answer, err := s.readLog(ctx, req)
	if err != nil {
		answer = logAnswer{Failure: err.Error()}
	}
	_ = json.NewEncoder(w).Encode(answer) // the caller reports an answer that is cut off
}

func (s *Server) askForLog(ctx context.Context, at located, req logRequest) (logAnswer, error) {
	patience, trouble := peerPatience, "does not answer"
	if at.lost {
		patience, trouble = lostPatience, "is lost"
	}
	path := peerLogPath
	if req.Joined {
		path += "?joined"
	}
	answer, err := askPeer[logAnswer](ctx, s.cfg.Cluster, at.agent, path, req, patience)
	if answer.Failure != "" {
		trouble, err = "cannot send it", errors.New(answer.Failure)
	}
	if err != nil {
		return answer, fmt.Errorf("it is on agent %s, which %s (%w)", at.page.Agent, trouble, err)
	}
	return answer, nil
}
