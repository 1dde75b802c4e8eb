package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/sched/dag"
	"example.com/sched/dag/spec"
)

// link is one workflow's mention of another.
type link struct {
	key    string
	target string
	params []dag.Pair
}

func linksOf(def *dag.Workflow) []link {
	var links []link
	for _, after := range def.After {
		links = append(links, link{key: "after", target: after.Workflow})
	}
	for _, wait := range def.WaitFor {
		links = append(links, link{key: "wait_for", target: wait.Workflow})
	}
	for i := range def.Tasks {
		if child := def.Tasks[i].Child; child != nil {
			links = append(links, link{"task " + def.Tasks[i].ID, child.Workflow, child.Params})
		}
	}
	return links
}

const (
	maxLinkProblems = 100
	// maxLinkSuggestions is less, since each is compared with every workflow.
	maxLinkSuggestions = 10
)

// checkLinks refuses a plan that would leave a link dangling or in a cycle.
func (m *Machine) checkLinks(plan []Planned) error {
	defs := make(map[string]*dag.Workflow, len(m.workflows))
	for name, w := range m.workflows {
		if !w.Deleted {
			defs[name] = w.Def
		}
	}
	for _, p := range plan {
		if defs[p.Name] = p.New; p.New == nil {
			delete(defs, p.Name)
		}
	}
	links := map[string][]link{}
	var names, problems []string
	for name, def := range defs {
		if found := linksOf(def); found != nil {
			links[name], names = found, append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		for _, l := range links[name] {
			if len(problems) == maxLinkProblems {
				break
			}
			if problem := m.checkLink(l, defs[l.target], len(problems) < maxLinkSuggestions); problem != "" {
				problems = append(problems, fmt.Sprintf("%s: workflow %q: %s %s", defs[name].Path, name, l.key, problem))
			}
		}
	}
	if cycle := findCycle(names, links); cycle != nil {
		problems = append(problems, "workflows depend on each other in a cycle: "+strings.Join(cycle, " -> "))
	} else if cycle := findCycle(names, starts(names, links)); cycle != nil {
		problems = append(problems, "workflows would start each other for ever: "+strings.Join(cycle, " -> "))
	}
	if problems != nil {
		return refuse(Invalid, "%s", strings.Join(problems, "\n"))
	}
	return nil
}

func (m *Machine) checkLink(l link, target *dag.Workflow, suggest bool) string {
	if target != nil {
		if err := checkParams(target, l.params); err != nil {
			return "is wrong: " + err.Error()
		}
		return ""
	}
	if w := m.workflows[l.target]; w != nil && !w.Deleted {
		return fmt.Sprintf("names %q, so that cannot be deleted", l.target)
	}
	problem := fmt.Sprintf("names %q, which does not exist; apply the two together", l.target)
	if suggest {
		problem += m.suggest(l.target)
	}
	return problem
}

// starts links each workflow to those that it starts: its followers and its
// sub-workflows.
func starts(names []string, links map[string][]link) map[string][]link {
	started := map[string][]link{}
	for _, name := range names {
		for _, l := range links[name] {
			switch l.key {
			case "after":
				started[l.target] = append(started[l.target], link{target: name})
			case "wait_for":
			default:
				started[name] = append(started[name], l)
			}
		}
	}
	return started
}

func findCycle(names []string, links map[string][]link) []string {
	const onPath, cleared = 1, 2
	marks := map[string]int{}
	var path []string
	var visit func(name string) []string
	visit = func(name string) []string {
		switch marks[name] {
		case onPath:
			return append(path[slices.Index(path, name):], name)
		case cleared:
			return nil
		}
		marks[name], path = onPath, append(path, name)
		for _, l := range links[name] {
			if cycle := visit(l.target); cycle != nil {
				return cycle
			}
		}
		marks[name], path = cleared, path[:len(path)-1]
		return nil
	}
	for _, name := range names {
		if cycle := visit(name); cycle != nil {
			return cycle
		}
	}
	return nil
}

func (m *Machine) linkFollowers() {
	m.followers = map[string][]*Workflow{}
	for _, w := range m.workflows {
		for _, after := range w.Def.After {
			if list := m.followers[after.Workflow]; !w.Deleted && (list == nil || list[len(list)-1] != w) {
				m.followers[after.Workflow] = append(list, w)
			}
		}
	}
	for _, list := range m.followers {
		slices.SortFunc(list, func(a, b *Workflow) int { return cmp.Compare(a.Name, b.Name) })
	}
}

func (m *Machine) noWorkflow(name string) error {
	if m.workflows[name] != nil {
		return refuse(NotFound, "workflow %q was deleted", name)
	}
	return refuse(NotFound, "there is no workflow %q%s", name, m.suggest(name))
}

func (m *Machine) suggest(name string) string {
	var known []string
	for _, w := range m.sortedWorkflows() {
		// The asker may not be allowed to know of other namespaces.
		if !w.Deleted && dag.NamespaceOf(w.Name) == dag.NamespaceOf(name) {
			known = append(known, w.Name)
		}
	}
	return didYouMean(name, known)
}

func didYouMean(word string, known []string) string {
	if near := spec.Nearest(word, known); near != "" {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	return ""
}

func checkParams(def *dag.Workflow, given []dag.Pair) error {
	var known []string
	for _, p := range def.Params {
		known = append(known, p.Name)
	}
	for _, p := range given {
		if !slices.Contains(known, p.Name) {
			return refuse(Invalid, "%s has no param %q%s", def.Name, p.Name, didYouMean(p.Name, known))
		}
		if len(p.Value) > dag.MaxParamBytes {
			return refuse(Invalid, "param %s has %d bytes; the limit is %d", p.Name, len(p.Value), dag.MaxParamBytes)
		}
	}
	return nil
}

// withDefaults gives every param a value: the last one given, else its default.
func withDefaults(def *dag.Workflow, given []dag.Pair) []dag.Pair {
	var all []dag.Pair
	for _, p := range def.Params {
		value := p.Default
		for _, g := range given {
			if g.Name == p.Name {
				value = g.Value
			}
		}
		all = append(all, dag.Pair{Name: p.Name, Value: value})
	}
	return all
}
