package server

import (
	"net/http"

	"example.com/sched/agent/api"
	"example.com/sched/dag/access"
)

// route is one endpoint and who may call it. The guard, the OpenAPI document and
// the metrics all follow from these.
type route struct {
	pattern string
	role    access.Role
	scope   scope
	endpoint
	summary string
}

// scope says where a caller must have a route's role.
type scope string

const (
	// public needs no role and no key.
	public scope = "public"
	// ofCluster needs the role for the whole cluster.
	ofCluster scope = "cluster"
	// ofName needs it in the namespace of {name} or {run}. The handler gets the
	// name as the cluster knows it.
	ofName scope = "name"
	// ofBody is ofName for the name that subjectOf finds in the body.
	ofBody scope = "body"
	// ofRequest needs it in the request's namespace, or without one for the cluster.
	ofRequest scope = "request"
	// filtered needs it anywhere. The handler must keep to what call.sees.
	filtered scope = "filtered"
)

func (s *Server) routes() []route {
	const viewer, operator, admin = access.Viewer, access.Operator, access.Admin
	return []route{
		{"GET /v1/workflows", viewer, filtered, read(s, s.workflows).with("after", "prefix", "attention", "limit", "brief"), "List the workflows"},
		{"GET /v1/workflows/{name}", viewer, ofName, read(s, s.definition).with("version"), "Get a workflow as it was applied"},
		{"DELETE /v1/workflows/{name}", admin, ofName, serve(s.deleteWorkflow), "Delete a workflow, keeping its history and state"},
		{"POST /v1/workflows/{name}/pause", operator, ofName, serve(s.pause), "Pause a workflow"},
		{"POST /v1/workflows/{name}/resume", operator, ofName, serve(s.resume), "Resume a workflow"},
		{"POST /v1/workflows/{name}/trigger", operator, ofName, read(s, s.trigger).with(idempotencyKey), "Start a run"},
		{"POST /v1/workflows/{name}/webhook", operator, ofName, ignoringBody(s, s.webhook).with(idempotencyKey, "param", "ds"), "Start a run, whatever the body"},
		{"GET /v1/workflows/{name}/state", viewer, ofName, read(s, s.state), "List a workflow's state"},
		{"PUT /v1/workflows/{name}/state/{key}", admin, ofName, serve(s.setState), "Set a key of a workflow's state"},
		{"DELETE /v1/workflows/{name}/state/{key}", admin, ofName, serve(s.removeState), "Remove a key of a workflow's state"},
		{"GET /v1/workflows/{name}/backfills", viewer, ofName, read(s, s.backfills), "List a workflow's backfills"},
		{"POST /v1/workflows/{name}/backfills", operator, ofName, read(s, s.startBackfill), "Start a backfill"},
		{"POST /v1/apply", admin, filtered, serveUpTo(maxApplyBytes, s.apply).atOnce(2), "Create, update and prune workflows"},
		{"GET /v1/upcoming", viewer, filtered, read(s, s.upcoming).with("workflow", "from", "count"), "List the next ticks"},

		{"POST /v1/history", viewer, filtered, read(s, s.history), "List runs, and ticks that did not run"},
		{"GET /v1/runs/{run}", viewer, ofName, read(s, s.run).with("since", "task"), "Get a run"},
		{"GET /v1/runs/{run}/wait", viewer, ofName, read(s, s.wait).lasting(), "Wait until a run has ended"},
		{"POST /v1/runs/{run}/stop", operator, ofName, serve(s.stop), "Stop a run, a task or a backfill"},
		{"POST /v1/runs/{run}/rerun", operator, ofName, serve(s.rerun), "Redo tasks of a run"},
		{"POST /v1/runs/{run}/mark", operator, ofName, serve(s.mark), "Declare the outcome of a task"},
		{"POST /v1/log", viewer, ofBody, read(s, s.log).with("joined").lasting(), "Read or follow the log of an attempt"},
		{"GET /v1/usage", viewer, filtered, read(s, s.usage).with("limit"), "List the tasks that log the most"},
		{"POST /v1/why", viewer, ofBody, read(s, s.why), "Explain why something ran, did not run or waits"},
		{"GET /v1/events", viewer, filtered, stream[api.Event](s.streamEvents).atOnce(128), "Follow changes, one JSON object a line"},

		{"GET /v1/pools", viewer, filtered, read(s, s.pools), "List the pools"},
		{"PUT /v1/pools/{name}", admin, ofCluster, serve(s.setPool), "Set the slots of a pool"},
		{"DELETE /v1/pools/{name}", admin, ofCluster, serve(s.removePool), "Put a pool back to one slot"},

		{"GET /v1/secrets", viewer, filtered, read(s, s.secrets), "List the names of the secrets"},
		{"PUT /v1/secrets/{name}", admin, ofName, serve(s.setSecret), "Set a secret"},
		{"DELETE /v1/secrets/{name}", admin, ofName, serve(s.removeSecret), "Remove a secret"},
		{"POST /v1/secrets/rotate", admin, ofCluster, serve(s.rotateKey), "Seal every secret under a new key"},

		{"GET /v1/channels", viewer, filtered, read(s, s.channels), "List the alert channels, without their settings"},
		{"PUT /v1/channels/{name}", admin, ofCluster, serve(s.setChannel), "Add or replace a channel"},
		{"DELETE /v1/channels/{name}", admin, ofCluster, read(s, s.removeChannel), "Remove a channel with its outbox"},
		{"POST /v1/channels/{name}/test", admin, ofCluster, read(s, s.testChannel), "Send a test message"},

		{"GET /v1/status", viewer, filtered, read(s, s.status), "Get the health of the cluster"},
		{"GET /v1/agents", viewer, filtered, read(s, s.agents), "List the agents"},
		{"POST /v1/agents/{name}/drain", admin, ofCluster, serve(s.drain), "Drain an agent, or undo that"},
		{"DELETE /v1/agents/{name}", admin, ofCluster, serve(s.removeAgent), "Remove an agent for good"},
		{"POST /v1/tokens", admin, ofCluster, serve(s.token), "Make a join token"},
		{"POST /v1/join", admin, ofCluster, serve(s.join), "Make this agent join a cluster"},
		{"POST /v1/leave", admin, ofCluster, serve(s.leave), "Drain this agent and take it out of the cluster"},
		{"POST /v1/backup", admin, ofCluster, endpoint{handle: s.backup, media: backupType}.atOnce(2), "Get a backup"},
		{"POST /v1/resume", admin, ofCluster, serve(s.resumeCluster), "Let a restored cluster run"},
		{"GET /v1/doctor", admin, ofCluster, read(s, s.doctor).atOnce(2), "Check the cluster and its machines"},

		{"GET /v1/whoami", viewer, filtered, serve(s.whoAmI), "Get the caller's name and roles"},
		{"GET /v1/access", admin, filtered, read(s, s.holders), "List the grants and the API keys"},
		{"PUT /v1/access/grants/{who}", admin, ofRequest, serve(s.grant), "Give a role to a Unix user or group"},
		{"DELETE /v1/access/grants/{who}", admin, ofRequest, serve(s.revoke), "Take a role from a Unix user or group"},
		{"POST /v1/access/keys", admin, ofRequest, serve(s.addKey), "Make an API key"},
		{"DELETE /v1/access/keys/{key}", admin, ofRequest, serve(s.removeKey), "Revoke an API key"},
		{"GET /v1/namespaces", viewer, filtered, read(s, s.namespaces), "List the namespaces"},
		{"PUT /v1/namespaces/{name}", admin, ofCluster, serve(s.setNamespace), "Set a namespace's slots, and whom its tasks may run as"},
		{"POST /v1/audit", viewer, filtered, read(s, s.audit), "Read the audit trail"},

		{"GET /v1/openapi.json", viewer, filtered, document("application/json", s.openAPI), "Get this document"},
		{"GET /metrics", viewer, ofCluster, document(metricsType, s.metrics), "Get Prometheus metrics"},
		{"GET /healthz", "", public, serveUpTo(0, s.healthy), "Succeed while the agent runs"},
		{"GET /readyz", "", public, serveUpTo(0, s.ready), "Succeed while the agent is in step with a leader"},
	}
}

// subjectOf returns the name in a body that says whose the request is.
func subjectOf(body any) *string {
	switch body := body.(type) {
	case *api.LogQuery:
		return &body.Run
	case *api.WhyQuery:
		return &body.Subject
	}
	return nil
}

// Handler serves the API to those who may use it: Unix users as package gate
// finds them, and holders of API keys.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	unknown := route{"/", access.Viewer, filtered, ignoringBody(s, func(c *call) (none, error) {
		return none{}, fail(api.NotFound, "this agent (sched %s) has no route %s %.200s; is a name empty?", s.cfg.Version, c.Method, c.URL.EscapedPath())
	}), ""}
	for _, r := range append(s.routes(), unknown) {
		mux.Handle(r.pattern, s.measured(&r, s.guarded))
	}
	return mux
}
