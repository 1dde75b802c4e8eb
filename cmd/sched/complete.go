package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/sched/agent/api"
	"example.com/sched/tui/words"
)

const (
	// completePatience keeps an agent that does not answer from hanging a shell.
	completePatience = 2 * time.Second
	completedRuns    = 30
)

// addCompletion has each command complete its arguments by their names in its
// usage line.
func (a *app) addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	for cmd := range everyCommand(root) {
		if cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
			cmd.ValidArgsFunction = a.complete
		}
	}
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print a script that completes commands and names in a shell"
	completion.Long = completion.Short + "."
	for _, shell := range completion.Commands() {
		shell.Short, shell.Long = "Print the completion script for "+shell.Name(), ""
		shell.Example = map[string]string{
			"bash":       "  sched completion bash > ~/.local/share/bash-completion/completions/sched",
			"zsh":        "  disable sched    # in ~/.zshrc too: zsh has a built-in of this name\n" + `  sched completion zsh > "${fpath[1]}/_sched"`,
			"fish":       "  sched completion fish > ~/.config/fish/completions/sched.fish",
			"powershell": "  sched completion powershell | Out-String | Invoke-Expression",
		}[shell.Name()]
	}
	completion.Example = "  source <(sched completion bash)"
}

func (a *app) complete(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	usage := strings.Fields(cmd.Use)[1:]
	if len(usage) == 0 || len(args) >= len(usage) && !strings.HasSuffix(cmd.Use, "...") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	kinds := strings.Split(strings.Trim(usage[min(len(args), len(usage)-1)], "[]."), "|")
	if slices.Contains([]string{"FILE", "PATH", "FOLDER"}, kinds[0]) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completePatience)
	defer cancel()
	client, err := a.connect()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	c := completer{ctx: ctx, client: client, typed: typed}
	defer c.client.Close()
	family := strings.Fields(cmd.CommandPath())[1]
	switch kind := kinds[len(kinds)-1]; {
	case kind == strings.ToLower(kind):
		for _, word := range kinds {
			c.offer(word, "")
		}
	case kind == "RUN":
		c.runs()
	case kind == "TASK":
		c.tasks(args[0])
	case kind == "KEY" && family == "state":
		c.stateKeys(args[0])
	case kind != "NAME":
	case family == "drain" || family == "remove":
		c.agents()
	case family == "channel":
		c.channels()
	case family == "pool":
		c.pools()
	case family == "state" || cmd.Parent() == cmd.Root():
		c.workflows()
	}
	return c.found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// completer gathers the names that start with what was typed. A call that fails
// adds none, since a shell has no place for an error.
type completer struct {
	ctx    context.Context
	client *api.Client
	typed  string
	found  []string
}

func (c *completer) offer(name, meaning string) {
	// bash and zsh pass a word on with its backslashes.
	if !strings.HasPrefix(name, c.typed) && !strings.HasPrefix(name, strings.ReplaceAll(c.typed, `\`, "")) {
		return
	}
	if meaning != "" {
		name = cobra.CompletionWithDesc(name, words.Clean(meaning))
	}
	c.found = append(c.found, name)
}

func (c *completer) workflows() {
	prefix, _, _ := strings.Cut(c.typed, `\`)
	workflows, _ := c.client.SomeWorkflows(c.ctx, api.WorkflowQuery{Prefix: prefix, Brief: true})
	for _, w := range workflows {
		c.offer(w.Name, w.Description)
	}
}

// runs offers workflows, which stand for their latest run, until an @ is typed.
func (c *completer) runs() {
	workflow, _, ok := strings.Cut(strings.ReplaceAll(c.typed, `\`, ""), "@")
	if !ok {
		c.workflows()
		return
	}
	entries, _ := c.client.History(c.ctx, api.HistoryQuery{Workflow: workflow, Limit: completedRuns})
	for _, entry := range entries {
		if r := entry.Run; r != nil {
			c.offer(r.ID, string(r.State)+", "+r.ScheduledFor.Format(time.DateTime))
		}
	}
}

func (c *completer) tasks(run string) {
	detail, err := c.client.Run(c.ctx, run, 0)
	if err != nil {
		definition, _ := c.client.Definition(c.ctx, run, 0)
		for _, task := range definition.Tasks {
			c.offer(task.ID, "")
		}
	}
	for _, task := range detail.Tasks {
		c.offer(task.ID, string(task.State))
		if strings.Contains(c.typed, "[") {
			for _, one := range task.Copies {
				c.offer(one.ID, string(one.State))
			}
		}
	}
}

func (c *completer) stateKeys(workflow string) {
	values, _ := c.client.State(c.ctx, workflow)
	for _, v := range values {
		c.offer(v.Key, "")
	}
}

func (c *completer) agents() {
	agents, _ := c.client.Agents(c.ctx)
	for _, m := range agents {
		c.offer(m.Name, m.Role)
	}
}

func (c *completer) channels() {
	channels, _ := c.client.Channels(c.ctx)
	for _, channel := range channels {
		c.offer(channel.Name, channel.Type)
	}
}

func (c *completer) pools() {
	pools, _ := c.client.Pools(c.ctx)
	for _, p := range pools {
		c.offer(p.Name, words.Count(p.Slots, "slot"))
	}
}
