package api

import (
	"context"
	"net/url"
	"strconv"
)

// WorkflowQuery selects workflows. The zero value selects all.
type WorkflowQuery struct {
	After     string // only names that sort after this one
	Prefix    string // only names that start so
	Attention bool   // only those that a person should look at
	Limit     int
	// Brief leaves out Recent, which is most of a row.
	Brief bool
}

// SomeWorkflows lists workflows by name.
func (c *Client) SomeWorkflows(ctx context.Context, q WorkflowQuery) ([]Workflow, error) {
	query := url.Values{"after": {q.After}, "prefix": {q.Prefix}, "limit": {strconv.Itoa(q.Limit)},
		"attention": {strconv.FormatBool(q.Attention)}, "brief": {strconv.FormatBool(q.Brief)}}
	return get[[]Workflow](ctx, c, "/workflows?"+query.Encode())
}

// RunWith returns a run with only one of its tasks. If a copy is named, the
// task has only that one.
func (c *Client) RunWith(ctx context.Context, run, task string) (RunDetail, error) {
	return get[RunDetail](ctx, c, runPath(run)+"?task="+url.QueryEscape(task))
}

// JoinedLog is Log with the lines that were written at once as one LogLine,
// which takes a fraction of the time.
func (c *Client) JoinedLog(ctx context.Context, q LogQuery) (LogPage, error) {
	return post[LogPage](ctx, c, "/log?joined=true", q)
}
