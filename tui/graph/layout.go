package graph

import (
	"cmp"
	"slices"

	"github.com/clipperhouse/displaywidth"
)

// row is a line of the drawing. Rows form a list, so that a fan-out can open
// new ones right below its source instead of crossing what is there.
type row struct {
	below *row
	y     int
	taken bool
}

// bus is an upright line that joins all of its inputs to all of its outputs.
type bus struct {
	in, out     []*row
	x           int
	top, bottom int
}

// end is a bus or, without one, a node.
type end struct {
	node int
	bus  *bus
}

// wire is a level line. It keeps its row to itself from one end to the other.
type wire struct {
	row      *row
	from, to end
}

// group is the nodes of a layer that have the same dependencies, and so can
// share their lines.
type group struct {
	deps, nodes []int
	feeds       []wire // one from each dependency, not yet ended
	height      float64
}

// router lays the wires, layer by layer.
type router struct {
	*Drawing
	head     row
	inserted bool   // rows need numbering
	loose    []wire // of each node, the wire that later layers take its result from
	uses     []int  // of each node, the groups that have yet to take it
}

// Layout places nodes in columns by their depth. The graph must have no cycle.
func Layout(nodes []Node) *Drawing {
	r := router{Drawing: &Drawing{boxes: make([]box, len(nodes))}, loose: make([]wire, len(nodes)), uses: make([]int, len(nodes))}
	if len(nodes) == 0 {
		return r.Drawing
	}
	r.layer(nodes)
	groups := make([][]*group, len(r.layers))
	for l := 1; l < len(r.layers); l++ {
		groups[l] = r.group(r.layers[l])
	}
	last := &r.head
	for _, i := range r.layers[0] {
		last = r.rowBelow(last)
		r.place(i, last)
	}
	splits, merges := make([][]*bus, len(r.layers)), make([][]*bus, len(r.layers))
	for l := 1; l < len(r.layers); l++ {
		splits[l] = r.split(groups[l])
		merges[l] = r.merge(groups[l])
		for _, i := range r.layers[l-1] {
			if len(r.boxes[i].next) == 0 {
				r.boxes[i].row.taken = false
			}
		}
	}
	r.number()
	for l, layer := range r.layers {
		x := 0
		if l > 0 {
			x = r.columns(merges[l], r.columns(splits[l], r.Width+2)) + 2
		}
		slices.SortFunc(layer, func(a, b int) int { return r.boxes[a].row.y - r.boxes[b].row.y })
		for _, i := range layer {
			r.boxes[i].x, r.boxes[i].turn = x, len(r.order)
			r.order = append(r.order, i)
			r.Width = max(r.Width, x+r.boxes[i].width)
		}
	}
	return r.Drawing
}

// layer puts each node one column after the last of its dependencies.
func (r *router) layer(nodes []Node) {
	waits := make([]int, len(nodes))
	var ready []int
	for i, n := range nodes {
		b := &r.boxes[i]
		b.label, b.width = n.Label, displaywidth.String(n.Label)
		b.deps = slices.Compact(slices.Sorted(slices.Values(n.Deps)))
		for _, dep := range b.deps {
			r.boxes[dep].next = append(r.boxes[dep].next, i)
		}
		if waits[i] = len(b.deps); waits[i] == 0 {
			ready = append(ready, i)
		}
	}
	depth := 0
	for ; len(ready) > 0; ready = ready[1:] {
		b := &r.boxes[ready[0]]
		depth = max(depth, b.layer)
		for _, i := range b.next {
			r.boxes[i].layer = max(r.boxes[i].layer, b.layer+1)
			if waits[i]--; waits[i] == 0 {
				ready = append(ready, i)
			}
		}
	}
	r.layers = make([][]int, depth+1)
	for i, b := range r.boxes {
		r.layers[b.layer] = append(r.layers[b.layer], i)
	}
}

// group returns the groups of a layer in the order of the file.
func (r *router) group(layer []int) []*group {
	sorted := slices.Clone(layer)
	slices.SortStableFunc(sorted, func(a, b int) int { return slices.Compare(r.boxes[a].deps, r.boxes[b].deps) })
	var groups []*group
	for _, i := range sorted {
		if deps := r.boxes[i].deps; len(groups) == 0 || !slices.Equal(groups[len(groups)-1].deps, deps) {
			groups = append(groups, &group{deps: deps})
			for _, dep := range deps {
				r.uses[dep]++
			}
		}
		g := groups[len(groups)-1]
		g.nodes = append(g.nodes, i)
	}
	slices.SortFunc(groups, func(a, b *group) int { return a.nodes[0] - b.nodes[0] })
	return groups
}

// split gives each group a wire of its own from each of its dependencies. A
// group with one dependency needs nothing more, and is placed.
func (r *router) split(groups []*group) []*bus {
	if len(groups) > 1 { // numbering visits every row, and one group needs no order
		r.number()
	}
	for _, g := range groups {
		for _, dep := range g.deps {
			g.height += float64(r.loose[dep].row.y)
		}
		g.height /= float64(len(g.deps))
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(a.height, b.height) })
	takers := map[int][]*group{}
	var sources []int
	for _, g := range groups {
		for _, dep := range g.deps {
			if takers[dep] = append(takers[dep], g); len(takers[dep]) == 1 {
				sources = append(sources, dep)
			}
		}
	}
	var buses []*bus
	for _, source := range sources {
		r.uses[source] -= len(takers[source])
		count := min(r.uses[source], 1)
		for _, g := range takers[source] {
			if count++; len(g.deps) == 1 {
				count += len(g.nodes) - 1
			}
		}
		out := []wire{r.loose[source]}
		if count > 1 {
			out = r.join(out, count)
			buses = append(buses, out[0].from.bus)
		}
		for _, g := range takers[source] {
			if len(g.deps) == 1 {
				out = r.arrive(g, out)
			} else {
				g.feeds, out = append(g.feeds, out[0]), out[1:]
			}
		}
		if len(out) > 0 {
			r.loose[source] = out[0]
		}
	}
	return buses
}

// merge places the groups that have several dependencies.
func (r *router) merge(groups []*group) []*bus {
	if slices.ContainsFunc(groups, func(g *group) bool { return len(g.feeds) > 0 }) {
		r.number()
	}
	var buses []*bus
	for _, g := range groups {
		if len(g.feeds) > 0 {
			slices.SortFunc(g.feeds, func(a, b wire) int { return a.row.y - b.row.y })
			out := r.join(g.feeds, len(g.nodes))
			buses = append(buses, out[0].from.bus)
			r.arrive(g, out)
		}
	}
	// Only now: the buses of one gap may stand in any order, so they share no row.
	for _, b := range buses {
		for _, spare := range b.in[min(len(b.out), len(b.in)):] {
			spare.taken = false
		}
	}
	return buses
}

// join ends wires at a new bus and starts count others there, on the same rows
// as far as those go.
func (r *router) join(in []wire, count int) []wire {
	b := &bus{}
	r.buses = append(r.buses, b)
	for _, w := range in {
		w.to = end{bus: b}
		r.wires, b.in = append(r.wires, w), append(b.in, w.row)
	}
	out := make([]wire, count)
	for i := range out {
		if i < len(in) {
			b.out = append(b.out, in[i].row)
		} else {
			b.out = append(b.out, r.rowBelow(b.out[i-1]))
		}
		out[i] = wire{row: b.out[i], from: end{bus: b}}
	}
	return out
}

// arrive ends a wire at each node of a group, and returns the rest.
func (r *router) arrive(g *group, wires []wire) []wire {
	for n, i := range g.nodes {
		wires[n].to = end{node: i}
		r.wires = append(r.wires, wires[n])
		r.place(i, wires[n].row)
	}
	return wires[len(g.nodes):]
}

func (r *router) place(i int, on *row) {
	r.boxes[i].row = on
	r.loose[i] = wire{row: on, from: end{node: i}}
}

// rowBelow takes the next row if it is free, and otherwise makes one.
func (r *router) rowBelow(above *row) *row {
	if above.below == nil || above.below.taken {
		above.below, r.inserted = &row{below: above.below}, true
	}
	above.below.taken = true
	return above.below
}

func (r *router) number() {
	if !r.inserted {
		return
	}
	r.inserted, r.Height = false, 0
	for at := r.head.below; at != nil; at = at.below {
		at.y = r.Height
		r.Height++
	}
}

// columns sets buses side by side from x on, in one column where they do not
// meet, and returns the next free x.
func (r *router) columns(buses []*bus, x int) int {
	for _, b := range buses {
		b.top = b.in[0].y
		b.bottom = max(b.in[len(b.in)-1].y, b.out[len(b.out)-1].y)
	}
	slices.SortFunc(buses, func(a, b *bus) int { return a.top - b.top })
	var bottoms []int
	for _, b := range buses {
		column := slices.IndexFunc(bottoms, func(bottom int) bool { return bottom < b.top })
		if column < 0 {
			column, bottoms = len(bottoms), append(bottoms, 0)
		}
		b.x, bottoms[column] = x+2*column, b.bottom
	}
	return x + 2*len(bottoms)
}
