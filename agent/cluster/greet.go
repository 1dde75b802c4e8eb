package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/sched/agent/leader"
	"example.com/sched/agent/peer"
	"example.com/sched/agent/wait"
	"example.com/sched/dag"
	"example.com/sched/raftstore/state"
)

const (
	greetPath = "/greet"
	// pollEvery is how often the leader greets each agent, and searchEvery how
	// often an agent without a leader greets all that it knows of.
	pollEvery   = 2 * time.Second
	searchEvery = 500 * time.Millisecond
	greetLimit  = 3 * time.Second
)

// greeting carries, both ways, what agents share outside the log.
type greeting struct {
	Book   peer.Book   `json:"book,omitempty"` // left out if the other has it
	Clock  dag.Instant `json:"clock,omitempty"`
	Skewed int         `json:"skewed,omitempty"` // from the leader: how many clocks disagree with its own
	// Unanswered tells the leader that calls to it do not get through.
	Unanswered bool `json:"unanswered,omitempty"`
}

func (c *Cluster) answerGreeting(_ context.Context, from peer.Caller, in *greeting) (*greeting, error) {
	out := &greeting{}
	if from.ID == c.store.Reign().Leader {
		c.noteSkewed(in.Skewed)
		out.Unanswered = c.unanswered()
	}
	if in.Book != nil {
		if err := c.learn(from, in.Book); err != nil {
			return nil, err
		}
		out.Book, _ = c.network.Book()
	}
	out.Clock = dag.At(time.Now())
	return out, nil
}

func (c *Cluster) noteSkewed(count int) {
	if c.skewed.Swap(int64(count)) != int64(count) {
		c.changed.Raise()
	}
}

// learn believes a worker only about itself.
func (c *Cluster) learn(from peer.Caller, book peer.Book) error {
	if !from.Master {
		book = peer.Book{from.ID: book[from.ID]}
	}
	return c.network.Learn(book)
}

func (c *Cluster) greet(ctx context.Context, to peer.Target, in *greeting) (*greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, greetLimit)
	defer cancel()
	out, identify, err := send[greeting](ctx, c, to, greetPath, in)
	if err != nil {
		return nil, err
	}
	callee := identify()
	c.mu.Lock()
	c.reached[callee.ID] = time.Now()
	c.mu.Unlock()
	return out, c.learn(callee, out.Book)
}

// greetAt greets whichever member is at an address now.
func (c *Cluster) greetAt(ctx context.Context, address string) error {
	book, _ := c.network.Book()
	_, err := c.greet(ctx, c.network.At(address, c.network.Cluster()), &greeting{Book: book})
	return err
}

// errands runs at most one goroutine for each key, so that an address that
// hangs holds up no other.
type errands struct {
	sync.WaitGroup
	running sync.Map
}

func (e *errands) start(key string, do func()) {
	if _, busy := e.running.LoadOrStore(key, true); !busy {
		e.Go(func() {
			defer e.running.Delete(key)
			do()
		})
	}
}

// search looks for the others while there is no leader. One contact between two
// agents tells each of them every address that the other knows.
func (c *Cluster) search() {
	var greetings errands
	defer greetings.Wait()
	var refusals sync.Map // the addresses whose refusal has been logged
	for c.ctx.Err() == nil {
		if reign := c.store.Reign(); reign.Leader != "" {
			select {
			case <-reign.Context.Done():
			case <-c.ctx.Done():
			}
			continue
		}
		for _, address := range c.leads() {
			greetings.start(address, func() {
				// Those that do not answer are named by whyNoLeader.
				err := c.greetAt(c.ctx, address)
				if isRefusal(err) || errors.Is(err, peer.ErrWrongCluster) {
					if _, said := refusals.LoadOrStore(address, true); !said {
						c.logger.Warn("refused while looking for the cluster", "reason", err)
					}
				}
			})
		}
		pause(c.ctx, searchEvery, nil)
	}
}

// leads lists the addresses at which other members may be.
func (c *Cluster) leads() []string {
	c.mu.Lock()
	addresses := slices.Clone(c.hints)
	c.mu.Unlock()
	book, _ := c.network.Book()
	for id, entry := range book {
		if a, _ := c.agent(id); id != c.id && !a.Removed {
			addresses = append(addresses, entry.Addresses...)
		}
	}
	return addresses
}

// poll reads every agent's clock and keeps its book up to date, until ctx ends.
func (o *office) poll(ctx context.Context) {
	c := o.cluster
	var greetings errands
	defer greetings.Wait()
	var told sync.Map // by agent, the revision of the book that it has
	for {
		changed, members := c.store.Changed(), c.store.Members()
		c.noteSkewed(o.countSkewed())
		for _, m := range members {
			if m.ID == c.id {
				continue
			}
			greetings.start(m.ID, func() {
				book, revision := c.network.Book()
				if has, _ := told.Load(m.ID); has == revision {
					book = nil
				}
				asked := time.Now()
				out, err := c.greet(ctx, c.network.Agent(m.ID), &greeting{Book: book, Skewed: int(c.skewed.Load())})
				if o.complaints.note(m.ID, err == nil && out.Unanswered); err == nil {
					told.Store(m.ID, revision)
					o.clocks.Note(m.ID, out.Clock, asked)
					o.polled.Raise()
				}
			})
		}
		o.clocks.StepDown(ctx, c.id, c.store.Voters(), o, c.logger)
		o.yieldIfUncalled(ctx)
		var again <-chan time.Time
		if len(members) > 1 {
			again = time.After(pollEvery)
		}
		select {
		case <-again:
		case <-changed:
		case <-o.recheck:
		case <-ctx.Done():
			return
		}
	}
}

func (o *office) pollNow() { wait.Wake(o.recheck) }

func (o *office) countSkewed() (count int) {
	for _, m := range o.cluster.store.Members() {
		if skew, _ := o.clocks.Skew(m.ID); skew.Abs() > leader.MaxSkew {
			count++
		}
	}
	return count
}

// renew keeps this agent's certificate from expiring.
func (c *Cluster) renew() {
	for rest := time.Duration(0); pause(c.ctx, rest, nil); {
		if rest = time.Hour; !c.network.RenewalDue() {
			continue
		}
		if err := c.renewNow(); err != nil && c.ctx.Err() == nil {
			c.logger.Warn("cannot renew this agent's certificate yet", "reason", err)
			rest = time.Minute
		}
	}
}

func (c *Cluster) renewNow() error {
	if c.network.Allowed().Master {
		return c.network.RenewOwn()
	}
	renewed, err := renewal.ask(c.ctx, c, &nothing{}, writePatience)
	if err != nil {
		return err
	}
	return c.network.Adopt(*renewed, nil)
}

var renewal = question[nothing, peer.Credentials]{"/renew", func(o *office, _ context.Context, from peer.Caller, _ *nothing) (*peer.Credentials, error) {
	a, ok := o.cluster.agent(from.ID)
	if !ok {
		return nil, refuse(state.Forbidden, "agent %s is not a member of this cluster", from.ID)
	}
	renewed, err := o.cluster.network.Issue(from, state.Role{Master: a.Allowed.Master && from.Master, Worker: a.Allowed.Worker})
	return &renewed, err
}}
