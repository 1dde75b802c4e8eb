package raftstore

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// Network connects replicas by their ids, so the log holds no addresses. Close
// also ends every connection that it made or accepted.
type Network interface {
	Accept() (net.Conn, error)
	Dial(id string) (net.Conn, error)
	Close() error
}

type stream struct {
	Network
	id string
}

func (s stream) Addr() net.Addr { return &net.UnixAddr{Name: s.id} }

func (s stream) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, err := s.Network.Dial(string(id))
	if err != nil {
		return nil, err
	}
	return &patientConn{Conn: conn}, nil
}

// pooled connections are kept for each peer: for entries and for heartbeats.
const pooled = 2

// transport carries Raft's messages, and learns from them what Raft keeps to
// itself: who has accepted this leader, when, and how much of its log.
type transport struct {
	*raft.NetworkTransport
	store   *Store
	started chan struct{} // closed once store.raft is set
	relayed chan raft.RPC

	handedOver atomic.Uint64 // the last term that this replica was asked to take
	beat       chan struct{} // asks for a heartbeat to every follower
	answered   Signal

	mu        sync.Mutex
	followers map[string]follower
	urgent    uint64 // followers are to learn at once that this is committed
	early     map[string]*early
	header    raft.RPCHeader // of this replica's messages, once it has led others
}

type follower struct {
	term  uint64
	asked time.Time // when the latest message that it accepted was sent
	match uint64    // its log is the leader's up to here
	told  uint64    // the commit index that it knows
	down  bool      // the latest message did not reach it
}

func newTransport(s *Store, network Network, logger hclog.Logger) *transport {
	return &transport{
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: stream{network, s.id}, Logger: logger, MaxPool: pooled, Timeout: stallLimit,
			MsgpackUseNewTimeFormat: true,
			MaxRPCsInFlight:         1, // pipelining can deadlock: hashicorp/raft#612
		}),
		store: s, started: make(chan struct{}), relayed: make(chan raft.RPC), beat: make(chan struct{}, 1),
		followers: map[string]follower{}, early: map[string]*early{},
	}
}

func (t *transport) start() { close(t.started) }

// SetHeartbeatHandler keeps heartbeats on Raft's main loop. Its fast path races
// with elections: hashicorp/raft#695.
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *transport) follower(id string, term uint64) follower {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.followers[id]; f.term == term {
		return f
	}
	return follower{term: term}
}

func (t *transport) send(id string, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	if t.store.disk.hangs() {
		// Its heartbeats would keep a leader in office that can commit nothing.
		return errors.New("this agent's disk hangs")
	}
	heartbeat := isHeartbeat(req)
	if heartbeat {
		// Raft's heartbeats leave the commit index out, since the follower may
		// hold other entries. Up to its match it cannot.
		informed := *req
		informed.LeaderCommitIndex = min(t.store.raft.CommitIndex(), t.follower(id, req.Term).match)
		req = &informed
	}
	asked := time.Now()
	err := t.NetworkTransport.AppendEntries(raft.ServerID(id), raft.ServerAddress(id), req, resp)
	switch {
	case err != nil:
		if t.missed(id); !heartbeat {
			t.awaitReturn(id, req.Term)
		}
	case resp.Success:
		t.accepted(id, follower{term: req.Term, asked: asked, match: req.PrevLogEntry + uint64(len(req.Entries)), told: req.LeaderCommitIndex})
	}
	return err
}

func (t *transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	<-t.started
	err := t.NetworkTransport.InstallSnapshot(id, to, req, resp, data)
	if err != nil {
		t.awaitReturn(string(id), req.Term)
	}
	return err
}

func (t *transport) missed(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.followers[id]
	f.down = true
	t.followers[id] = f
	t.answered.Raise()
}

func (t *transport) accepted(id string, now follower) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.followers[id]
	if old.term > now.term {
		return
	}
	if old.term == now.term {
		now.match, now.told = max(now.match, old.match), max(now.told, old.told)
		if old.asked.After(now.asked) {
			now.asked = old.asked
		}
	}
	t.followers[id] = now
	if now.match > old.match && now.told < t.urgent && t.urgent <= now.match {
		nudge(t.beat) // see announce
	}
	t.answered.Raise()
}

// awaitReturn holds a failed send until the follower answers a heartbeat again.
// Raft would count one failure after another, and back off for up to ten seconds.
func (t *transport) awaitReturn(id string, term uint64) {
	s, failed := t.store, time.Now()
	for s.ctx.Err() == nil {
		answered, changed := t.answered.Next(), s.Changed()
		if t.follower(id, term).asked.After(failed) || s.raft.State() != raft.Leader || s.raft.CurrentTerm() != term || !s.Has(id) {
			return
		}
		select {
		case <-answered:
		case <-changed:
		case <-time.After(Patience):
		case <-s.ctx.Done():
		}
	}
}

// announce sends no heartbeat for the sake of a follower that is yet to be sent
// entries. Those may carry the news, and if they do not, accepted sees to it.
func (t *transport) announce(index uint64) {
	last := t.store.raft.LastIndex()
	t.mu.Lock()
	defer t.mu.Unlock()
	if index <= t.urgent {
		return
	}
	t.urgent = index
	for _, f := range t.followers {
		if f.told < index && f.match >= last {
			nudge(t.beat)
		}
	}
}

// beatOnDemand uses VerifyLeader only for the heartbeats that it sends.
func (t *transport) beatOnDemand() {
	for {
		select {
		case <-t.beat:
			t.store.raft.VerifyLeader()
		case <-t.store.ctx.Done():
			return
		}
	}
}

// insist gets past pooled connections to a peer that has since restarted. Raft
// sends these messages once, and a lost one costs a whole election timeout.
func insist(send func() error) (err error) {
	for range pooled + 1 {
		if err = send(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}

// RequestPreVote asks again once the other voters have had their turns. The
// first to bid is refused by those who have yet to give the leader up, and if
// its log is the longest, nobody else can win.
func (t *transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	for tries := 1; ; tries++ {
		err := insist(func() error { return t.NetworkTransport.RequestPreVote(id, to, req, resp) })
		if err != nil || resp.Granted || resp.Term > req.Term || tries == 3 {
			return err
		}
		select {
		case <-time.After(4 * turn):
		case <-t.store.ctx.Done():
			return nil
		}
		if t.store.Reign().Leader != "" {
			return nil
		}
	}
}

func (t *transport) RequestVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	if req.LeadershipTransfer {
		t.handedOver.Store(req.Term)
	}
	return insist(func() error { return t.NetworkTransport.RequestVote(id, to, req, resp) })
}
