package raftstore

import "github.com/hashicorp/raft"

// sendingLog has followers write a leader's entries while the leader does. Raft
// would send them afterwards, and a commit would take two syncs in a row.
//
// Raft still asks for each answer only once its own write has succeeded. If that
// fails, it steps down, so no other entry gets the same index in the same term.
type sendingLog struct {
	*raft.LogCache
	transport *transport
}

func (l sendingLog) StoreLogs(entries []*raft.Log) error {
	l.transport.sendEarly(l.LogCache, entries)
	return l.LogCache.StoreLogs(entries)
}

// early is a message that Raft is about to send.
type early struct {
	req  raft.AppendEntriesRequest
	done chan struct{} // closed once resp and err are set
	resp raft.AppendEntriesResponse
	err  error
}

// sendEarly sends entries to the voters that have all before them.
func (t *transport) sendEarly(log raft.LogStore, entries []*raft.Log) {
	s, first := t.store, entries[0]
	t.mu.Lock()
	req := raft.AppendEntriesRequest{RPCHeader: t.header, Term: first.Term, PrevLogEntry: first.Index - 1, Entries: entries}
	t.mu.Unlock()
	var before raft.Log
	if req.ID == nil || s.raft.State() != raft.Leader || s.disk.trouble() != nil || log.GetLog(req.PrevLogEntry, &before) != nil {
		return
	}
	req.PrevLogTerm, req.LeaderCommitIndex = before.Term, s.raft.CommitIndex()
	for _, id := range s.Voters() {
		if f := t.follower(id, req.Term); f.down || f.match != req.PrevLogEntry {
			continue
		}
		e := &early{req: req, done: make(chan struct{})}
		t.mu.Lock()
		t.early[id] = e
		t.mu.Unlock()
		s.workers.Go(func() {
			defer close(e.done)
			e.err = t.send(id, &e.req, &e.resp)
		})
	}
}

// AppendEntries takes the answer to the same message, if that was sent early.
func (t *transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	<-t.started
	if len(req.Entries) == 0 {
		return t.send(string(id), req, resp)
	}
	t.mu.Lock()
	e := t.early[string(id)]
	delete(t.early, string(id))
	t.header = req.RPCHeader
	t.mu.Unlock()
	if e != nil && e.req.Term == req.Term {
		if <-e.done; e.req.PrevLogEntry == req.PrevLogEntry && len(e.req.Entries) == len(req.Entries) {
			*resp = e.resp
			return e.err
		}
	}
	return t.send(string(id), req, resp)
}
