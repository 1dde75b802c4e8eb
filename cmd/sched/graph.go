package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/sched/agent/api"
	"example.com/sched/dag"
	"example.com/sched/tui/graph"
	"example.com/sched/tui/words"
)

// vertex is a task of a definition, or of a run, where it has a state.
type vertex struct {
	api.Node
	State dag.State `json:"state,omitempty"`
}

func (a *app) graphCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "graph NAME|RUN",
		Short:   "Draw the tasks of a workflow, or of a run with their states",
		Example: "  sched graph orders\n  sched graph orders@12\n  sched graph orders --format dot | dot -Tsvg > orders.svg",
		Args:    arguments,
		RunE: a.remote(func(ctx context.Context, args []string) error {
			kind, err := oneOf(format, "text", "mermaid", "dot")
			if err != nil {
				return invalid("there is no format %q; %v", format, err)
			}
			vertices, err := a.vertices(ctx, args[0])
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a.out, vertices)
			case kind == "mermaid":
				a.printMermaid(nodesOf(vertices))
			case kind == "dot":
				a.printDot(nodesOf(vertices))
			default:
				return a.drawGraph(vertices)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&format, "format", "text", "text, mermaid or dot")
	return a.withJSON(cmd)
}

func (a *app) vertices(ctx context.Context, subject string) ([]vertex, error) {
	var vertices []vertex
	if strings.Contains(subject, "@") {
		run, err := a.client.Run(ctx, subject, 0)
		for _, t := range run.Tasks {
			vertices = append(vertices, vertex{api.Node{ID: t.ID, Type: t.Type, DependsOn: t.DependsOn}, t.State})
		}
		return vertices, err
	}
	def, err := a.client.Definition(ctx, subject, 0)
	for _, node := range def.Tasks {
		vertices = append(vertices, vertex{Node: node})
	}
	return vertices, err
}

func nodesOf(vertices []vertex) []graph.Node {
	place := make(map[string]int, len(vertices))
	for i, v := range vertices {
		place[v.ID] = i
	}
	nodes := make([]graph.Node, len(vertices))
	for i, v := range vertices {
		if nodes[i].Label = words.Clean(v.ID); v.State != "" {
			nodes[i].Label = words.Glyph(v.State) + " " + nodes[i].Label
		}
		for _, id := range v.DependsOn {
			nodes[i].Deps = append(nodes[i].Deps, place[id])
		}
	}
	return nodes
}

// maxDrawing bounds the characters of a drawing, which can grow as the square of its tasks.
const maxDrawing = 10_000_000

func (a *app) drawGraph(vertices []vertex) error {
	drawing := graph.Layout(nodesOf(vertices))
	if drawing.Width*drawing.Height > maxDrawing {
		return invalid("the drawing would have %d lines of %d characters, and the limit is %d in all; use --format dot, or scroll through it in `sched tui`",
			drawing.Height, drawing.Width, maxDrawing)
	}
	lines := drawing.Lines(func(i int, text string) string {
		if vertices[i].State == "" {
			return a.out.paint(bold, text)
		}
		return a.out.paint(colourOf(vertices[i].State), text)
	})
	for _, line := range lines {
		a.out.line(line)
	}
	return nil
}

// printMermaid numbers the nodes, since a task may be named like a keyword.
func (a *app) printMermaid(nodes []graph.Node) {
	a.out.line("flowchart LR")
	for i, n := range nodes {
		a.out.linef(`  t%d["%s"]`, i, strings.ReplaceAll(n.Label, `"`, "#quot;"))
	}
	for i, n := range nodes {
		for _, dep := range n.Deps {
			a.out.linef("  t%d --> t%d", dep, i)
		}
	}
}

func (a *app) printDot(nodes []graph.Node) {
	a.out.line("digraph {\n  rankdir=LR;\n  node [shape=box];")
	for i, n := range nodes {
		a.out.linef("  t%d [label=%s];", i, strconv.Quote(n.Label))
		for _, dep := range n.Deps {
			a.out.linef("  t%d -> t%d;", dep, i)
		}
	}
	a.out.line("}")
}
