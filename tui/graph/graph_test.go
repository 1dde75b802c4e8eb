package graph

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/clipperhouse/displaywidth"
)

func TestPictures(t *testing.T) {
	for name, c := range map[string]struct {
		nodes []Node
		want  string
	}{
		"empty": {},
		"diamond": {[]Node{{"pull", nil}, {"清洗", []int{0}}, {"check", []int{0}}, {"load", []int{1, 2}}, {"tell", []int{3}}}, `
pull ─┬─▸ 清洗 ──┬─▸ load ─▸ tell
      └─▸ check ─┘`},
		"edge past a column": {[]Node{{"a", nil}, {"b", []int{0}}, {"c", []int{0, 1}}}, `
a ─┬─▸ b ─┬─▸ c
   └──────┘`},
		"shared dependency": {[]Node{{"a", nil}, {"b", nil}, {"c", []int{0, 1}}, {"d", []int{1}}}, `
a ───┬─▸ c
b ─┬─┘
   └───▸ d`},
		"crossing": {[]Node{{"a", nil}, {"b", nil}, {"c", nil}, {"d", []int{0, 2}}, {"e", []int{1}}}, `
a ─┬─▸ d
b ─│─▸ e
c ─┘`},
	} {
		if got := strings.Join(Layout(c.nodes).Lines(nil), "\n"); got != strings.TrimPrefix(c.want, "\n") {
			t.Errorf("%s:\n%s\nwant:%s", name, got, c.want)
		}
	}
}

func random(rng *rand.Rand, count, deps int) []Node {
	nodes, place := make([]Node, count), rng.Perm(count)
	for n, i := range place {
		nodes[i].Label = fmt.Sprint("t", i, strings.Repeat("x", rng.IntN(4)))
		for range min(rng.IntN(deps+1), n) {
			nodes[i].Deps = append(nodes[i].Deps, place[rng.IntN(n)])
		}
	}
	return nodes
}

// reached follows the characters as a reader would, and returns the labels at the arrows.
func reached(lines [][]rune, x, y int) (labels []string) {
	has := func(x, y int, set string) bool { return x < len(lines[y]) && strings.ContainsRune(set, lines[y][x]) }
	for has(x, y, "─│") {
		x++
	}
	if has(x, y, "▸") {
		return strings.Fields(string(lines[y][x+1:]))[:1]
	}
	if !has(x, y, "┬┤┴┼┐┘") {
		return nil
	}
	for has(x, y, "│┤├┼┴┘└") {
		y--
	}
	for ; ; y++ {
		if has(x, y, "┬├┴┼┌└") {
			labels = append(labels, reached(lines, x+1, y)...)
		}
		if !has(x, y, "│┤├┼┬┐┌") {
			return labels
		}
	}
}

func TestTheLinesSayExactlyTheEdges(t *testing.T) {
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 0))
		nodes := random(rng, 1+rng.IntN(25), 1+rng.IntN(4))
		d := Layout(nodes)
		var lines [][]rune
		for _, line := range d.Lines(nil) {
			lines = append(lines, []rune(line))
		}
		for i, node := range nodes {
			var want []string
			for _, later := range nodes {
				if slices.Contains(later.Deps, i) {
					want = append(want, later.Label)
				}
			}
			at := d.Place(i)
			got := reached(lines, at.X+at.W+1, at.Y)
			slices.Sort(got)
			slices.Sort(want)
			if !slices.Equal(got, want) || string(lines[at.Y][at.X:at.X+at.W]) != node.Label {
				t.Fatalf("seed %d: %s leads to %v, want %v\n%s", seed, node.Label, got, want, strings.Join(d.Lines(nil), "\n"))
			}
		}
	}
}

func TestAWindowIsPartOfTheWhole(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	nodes := random(rng, 30, 3)
	for i := range nodes {
		nodes[i].Label += "表🚀"
	}
	d := Layout(nodes)
	whole := d.Lines(nil)
	for range 300 {
		view := Rect{rng.IntN(d.Width), rng.IntN(d.Height), rng.IntN(60), rng.IntN(10)}
		for y, got := range d.Window(view, nil, nil) {
			want := cut(whole[view.Y+y], view.X, view.X+view.W)
			if strings.TrimRight(got, " ") != strings.TrimRight(want, " ") || displaywidth.String(got) > view.W {
				t.Fatalf("%v, line %d: %q, want %q", view, y, got, want)
			}
		}
	}
}

func TestWalking(t *testing.T) {
	nodes := random(rand.New(rand.NewPCG(2, 0)), 60, 2)
	d, view := Layout(nodes), Rect{W: 30, H: 5}
	seen := map[int]bool{}
	for i := d.Order()[0]; !seen[i]; i = d.Step(i, 1) {
		seen[i] = true
		at := d.Place(i)
		if view = d.Reveal(view, i); at.X < view.X || at.X+at.W > view.X+view.W || at.Y < view.Y || at.Y >= view.Y+view.H {
			t.Errorf("%v is outside %v", at, view)
		}
		if hit, _ := d.At(at.X, at.Y); hit != i {
			t.Errorf("a click on %d hits %d", i, hit)
		}
		if deps := nodes[i].Deps; len(deps) > 0 && !slices.Contains(deps, d.Left(i)) {
			t.Errorf("left of %d is %d, not one of %v", i, d.Left(i), deps)
		}
		if next := d.Right(i); next != i && d.Place(next).X <= at.X {
			t.Errorf("%d is not right of %d", next, i)
		}
	}
	if len(seen) != len(nodes) {
		t.Errorf("stepping reaches %d of %d nodes", len(seen), len(nodes))
	}
}

func BenchmarkLayoutAndWindow(b *testing.B) {
	const size = 10_000
	dice := rand.New(rand.NewPCG(3, 0))
	shaped := func(deps func(i int) []int) []Node {
		nodes := make([]Node, size)
		for i := 1; i < size; i++ {
			nodes[i] = Node{fmt.Sprint("t", i), deps(i)}
		}
		return nodes
	}
	chain := func(i int) []int { return []int{i - 1} }
	gathered := shaped(chain)
	for i := range size - 2 {
		gathered[size-1].Deps = append(gathered[size-1].Deps, i)
	}
	for name, nodes := range map[string][]Node{
		"wide": shaped(func(int) []int { return []int{0} }), "deep": shaped(chain), "gathered": gathered,
		"tree":   shaped(func(i int) []int { return []int{(i - 1) / 2} }),
		"random": shaped(func(i int) []int { return []int{dice.IntN(i), dice.IntN(i), dice.IntN(i)} }),
		"ladder": shaped(func(i int) []int { return []int{i - 1, i / 2} }),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Layout(nodes).Window(Rect{0, 0, 200, 50}, nil, nil)
			}
		})
	}
}
