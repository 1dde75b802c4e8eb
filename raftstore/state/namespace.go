package state

import (
	"cmp"
	"maps"
	"slices"

	"example.com/sched/dag"
	"example.com/sched/dag/access"
)

// Namespace is what a cluster admin has set for a namespace. One that has no
// settings exists as soon as something is in it.
type Namespace struct {
	Name  string       `json:"name"`
	Slots int          `json:"slots,omitempty"` // its tasks at once, on all agents; 0 is no limit
	RunAs access.RunAs `json:"run_as,omitzero"`
}

// SetNamespace changes the settings that are not nil.
type SetNamespace struct {
	Name       string    `json:"name"`
	Slots      *int      `json:"slots,omitempty"`
	RunAsAgent *bool     `json:"run_as_agent,omitempty"`
	RunAsUsers *[]string `json:"run_as_users"`
}

func (m *Machine) findNamespace(name string) (int, bool) {
	return slices.BinarySearchFunc(m.meta.Access.Namespaces, name, func(n Namespace, name string) int { return cmp.Compare(n.Name, name) })
}

func (m *Machine) namespace(name string) Namespace {
	if i, ok := m.findNamespace(name); ok {
		return m.meta.Access.Namespaces[i]
	}
	return Namespace{Name: name}
}

func (m *Machine) setNamespace(c *SetNamespace) error {
	n, all := m.namespace(c.Name), &m.meta.Access.Namespaces
	if c.Slots != nil {
		n.Slots = *c.Slots
	}
	if c.RunAsAgent != nil {
		n.RunAs.Agent = *c.RunAsAgent
	}
	if c.RunAsUsers != nil {
		n.RunAs.Users = *c.RunAsUsers
	}
	i, found := m.findNamespace(c.Name)
	if found {
		*all = slices.Delete(*all, i, i+1)
	}
	if n.Slots > 0 || n.RunAs.Agent || len(n.RunAs.Users) > 0 {
		*all = slices.Insert(*all, i, n)
	}
	m.changes.Agents = true
	return nil
}

// shareFull reports whether a lane's namespace is using all of its slots. A
// sub-workflow takes none, or a parent would keep its child from running.
func (m *Machine) shareFull(ln *lane) bool {
	slots := m.namespace(ln.key.namespace).Slots
	return slots > 0 && !ln.key.child && m.sharesUsed[ln.key.namespace] >= slots
}

// countShare follows an attempt on an agent as it opens or closes.
func (m *Machine) countShare(e *entry, by int) {
	if e.agent == nil {
		return
	}
	name := e.def().InNamespace()
	if m.sharesUsed[name] += by; m.sharesUsed[name] == 0 {
		delete(m.sharesUsed, name)
	}
}

// Serves reports whether the agent's join token lets it work for a namespace.
func (a *Agent) Serves(namespace string) bool {
	return len(a.Namespaces) == 0 || slices.Contains(a.Namespaces, namespace)
}

// RunningIn counts the agent's open attempts of some namespaces.
func (a *Agent) RunningIn(counts func(namespace string) bool) (n int) {
	for _, e := range a.open {
		if counts(e.def().InNamespace()) {
			n++
		}
	}
	return n
}

// confine holds a claim of a delegated workflow to what its namespace is allowed
// now, so that taking a right back also reaches what was applied with it.
func (m *Machine) confine(c *Claim, def *dag.Workflow) {
	runAs := m.namespace(c.Task.InNamespace()).RunAs
	if !def.Delegated || runAs.Agent {
		return
	}
	if err := runAs.Check(c.Task); err != nil {
		c.Fault = err.Error()
	}
	task := *c.Task
	task.Confined, c.Task = true, &task
}

// Namespace returns the settings of any namespace.
func (r *Reader) Namespace(name string) Namespace { return r.m.namespace(name) }

// CheckParams is for a caller who is not a cluster admin. It refuses a param that
// would choose what a task runs with more rights than its namespace is allowed.
func (r *Reader) CheckParams(workflow string, params []dag.Pair) error {
	w := r.m.workflows[workflow]
	for i := 0; w != nil && i < len(params); i++ {
		if err := r.m.checkParam(w.Def, params[i].Name, map[[2]string]bool{}); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) checkParam(def *dag.Workflow, param string, seen map[[2]string]bool) error {
	if seen[[2]string{def.Name, param}] {
		return nil
	}
	seen[[2]string{def.Name, param}] = true
	for i := range def.Tasks {
		task := &def.Tasks[i]
		if place := access.Steers(task, param); place != "" && !def.Delegated {
			// A dsn that a param fills in may turn out to be a file.
			if runAs := m.namespace(task.InNamespace()).RunAs; runAs.Check(task) != nil || task.SQL != nil && !runAs.Agent {
				return refuse(Forbidden, "only a cluster admin may set param %s of %s: it chooses the %s of task %q, which has more rights than namespace %s is allowed",
					param, def.Name, place, task.ID, task.InNamespace())
			}
		}
		for _, passed := range access.Passes(task, param) {
			if child := m.workflows[task.Child.Workflow]; child != nil {
				if err := m.checkParam(child.Def, passed, seen); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Usage is how much is going on in one namespace.
type Usage struct {
	Namespace
	Load
	Paused, Failing int // workflows; one is failing if its last run ended badly
}

// Usages lists, by name, the namespaces that have settings, workflows or live runs.
func (r *Reader) Usages() []Usage {
	found := map[string]*Usage{}
	of := func(name string) *Usage {
		if found[name] == nil {
			found[name] = &Usage{Namespace: r.m.namespace(name)}
		}
		return found[name]
	}
	for _, n := range r.m.meta.Access.Namespaces {
		of(n.Name)
	}
	for _, w := range r.m.workflows {
		if w.Deleted && len(w.live) == 0 {
			continue
		}
		u := of(dag.NamespaceOf(w.Name))
		if u.Runs += len(w.live); w.Deleted {
			continue
		}
		if u.Workflows++; w.Paused {
			u.Paused++
		}
		if len(w.Recent) > 0 && w.Recent[0].State.Bad() {
			u.Failing++
		}
	}
	for _, e := range r.m.attempts {
		of(e.def().InNamespace()).Running++
	}
	for k, ln := range r.m.lanes {
		of(k.namespace).Ready += len(ln.entries)
	}
	usages := make([]Usage, 0, len(found))
	for _, name := range slices.Sorted(maps.Keys(found)) {
		usages = append(usages, *found[name])
	}
	return usages
}

// PoolsOf is Pools for the tasks of some namespaces: the pools that they name,
// and their own use of them.
func (r *Reader) PoolsOf(counts func(namespace string) bool) []Pool {
	found := map[string]*Pool{}
	of := func(task *dag.Task) *Pool {
		if task.Pool == "" || !counts(task.InNamespace()) {
			return &Pool{}
		}
		if found[task.Pool] == nil {
			found[task.Pool] = &Pool{Name: task.Pool, Slots: r.m.poolSlots(task.Pool)}
		}
		return found[task.Pool]
	}
	for _, w := range r.m.workflows {
		for i := 0; !w.Deleted && i < len(w.Def.Tasks); i++ {
			of(&w.Def.Tasks[i])
		}
	}
	for _, e := range r.m.attempts {
		of(e.def()).Running++
	}
	for _, ln := range r.m.lanes {
		of(ln.entries[0].value.def()).Ready += len(ln.entries)
	}
	var pools []Pool
	for _, name := range slices.Sorted(maps.Keys(found)) {
		pools = append(pools, *found[name])
	}
	return pools
}
