package server

import (
	"context"
	"strings"
	"time"

	"example.com/sched/agent/api"
	"example.com/sched/raftstore/state"
)

func (s *Server) audit(c *call, q api.AuditQuery) ([]api.AuditEntry, error) {
	limit, err := pageSize(q.Limit, 50)
	entries := []api.AuditEntry{}
	bare := q.Subject[strings.LastIndex(q.Subject, "/")+1:] // an entry may name it with or without its namespace
	for more := true; more && err == nil && c.Context().Err() == nil; {
		more, err = look(s, func(v *view) (bool, error) {
			for d := range v.Trail(c.namespace, q.Before, q.Actor, strings.ToLower(q.Action), bare) {
				if d.At.Time().Before(q.Since) {
					break
				}
				if c.sees(d.Namespace) && c.wants(q, d) {
					entries = append(entries, api.AuditEntry{
						Seq: d.Seq, At: d.At.Time(), Actor: d.Actor.Name, Agent: d.Actor.Agent,
						Action: d.Action, Namespace: d.Namespace, Subject: d.Subject, Detail: d.Detail,
					})
				}
				if q.Before = d.Seq; len(entries) == limit || time.Since(v.now) > longestView {
					return len(entries) < limit, nil
				}
			}
			return false, nil
		})
	}
	return entries, err
}

func (c *call) wants(q api.AuditQuery, d *state.Deed) bool {
	_, actor, _ := strings.Cut(d.Actor.Name, ":")
	about := func(name string) bool { return d.Subject == name || strings.HasPrefix(d.Subject, name+"@") }
	return (q.Actor == "" || q.Actor == d.Actor.Name || q.Actor == actor) &&
		(q.Action == "" || strings.HasPrefix(d.Action+" ", strings.ToLower(q.Action)+" ")) &&
		(q.Subject == "" || about(q.Subject) || about(c.qualified(q.Subject)))
}

// notePatience is short, since what is noted must also work without a leader.
const notePatience = time.Second

// note enters in the audit trail something that changes no state. Failing that,
// it goes into the agent's log.
func (s *Server) note(c *call, action, detail string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context()), notePatience)
	defer cancel()
	if _, err := s.propose(ctx, state.Command{Note: &state.Note{Action: action, Detail: detail}}); err != nil {
		s.cfg.Logger.Warn("this may be missing from the audit trail", "actor", c.who.name, "action", action, "detail", detail, "reason", err)
	}
}
