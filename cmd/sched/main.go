// Command sched runs workflows on a schedule, on one machine or on a cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/sched/agent/api"
	"example.com/sched/dag/spec"
	"example.com/sched/exec"
	"example.com/sched/tui/words"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == exec.KeeperCommand {
		os.Exit(exec.KeeperMain(os.Args[2:]))
	}
	a := &app{screen: newScreen()}
	os.Exit(a.execute(os.Args[1:]))
}

// Exit statuses other than 0.
const (
	exitFailed = 1
	exitUsage  = 2
)

// errShown fails a command that has already said why.
var errShown = errors.New("failed")

// invalid is the error of bad usage.
func invalid(format string, args ...any) error {
	return &api.Error{Code: api.Invalid, Message: fmt.Sprintf(format, args...)}
}

func hasCode(err error, code api.Code) bool {
	failure, ok := errors.AsType[*api.Error](err)
	return ok && failure.Code == code
}

// app is what the commands share.
type app struct {
	*screen
	dataDir string
	target  api.Target
	json    bool
	client  *api.Client
	// started says that the command line was understood.
	started bool
	// staleSaid is the last reason given for a stale answer.
	staleSaid string
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "sched",
		Short: "Run workflows on a schedule, on one machine or on a cluster",
		Example: `  sched run pipeline.yaml      # try a file once; needs no set-up
  sched agent &                # start the scheduler
  sched apply pipeline.yaml    # hand it the file
  sched list                   # see what runs and when`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.dataDir, "data-dir", "", "the agent's data `folder` (default $SCHED_DATA_DIR, else ~/.local/state/sched)")
	a.addClientFlags(root.PersistentFlags())
	// Known here, --json may stand before a command without being taken to have a value.
	a.withJSON(root).Flag("json").Hidden = true
	root.PersistentPreRun = a.followName
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, c := range commands {
			c.GroupID = title
			root.AddCommand(c)
		}
	}
	group("Start:", a.initCommand(), a.runCommand(), a.agentCommand())
	group("Define:", a.validateCommand(), a.planCommand(), a.applyCommand(), a.getCommand(), a.deleteCommand(), a.nextCommand(), a.importCommand())
	group("Look:", a.tuiCommand(), a.listCommand(), a.runsCommand(), a.showCommand(), a.graphCommand(), a.logsCommand(), a.whyCommand(), a.usageCommand())
	group("Act:", a.triggerCommand(), a.stopCommand(), a.rerunCommand(), a.markCommand(), a.pauseCommand(), a.resumeCommand(),
		a.backfillCommand(), a.poolCommand(), a.stateCommand(), a.secretCommand(), a.channelCommand())
	group("Cluster:", a.statusCommand(), a.agentsCommand(), a.tokenCommand(), a.joinCommand(), a.drainCommand(), a.leaveCommand(), a.removeCommand())
	group("Access:", a.accessCommand(), a.auditCommand())
	group("Operate:", a.doctorCommand(), a.backupCommand(), a.restoreCommand(), a.recoverCommand())
	root.AddCommand(a.serviceCommand(), a.schemaCommand(), a.manCommand())
	root.AddCommand(a.versionCommand())
	a.addCompletion(root)
	return root
}

func (a *app) execute(args []string) int {
	cobra.EnableCommandSorting = false
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	a.setLive("")
	if writeErr := a.flush(); err == nil && writeErr != nil {
		err = writeErr
	}
	if err == nil {
		return 0
	}
	defer a.flush() // there is nowhere left to say that it failed
	_, badFile := errors.AsType[spec.Problems](err)
	if !errors.Is(err, errShown) {
		if !badFile {
			a.err.print(a.err.paint(red, "sched:") + " ")
		}
		for line := range strings.Lines(err.Error()) {
			a.err.line(words.Clean(line))
		}
	}
	switch {
	case !a.started:
		if cmd.HasParent() {
			a.err.line("Usage: " + cmd.UseLine())
		}
		a.err.linef("See `%s --help`.", cmd.CommandPath())
		return exitUsage
	case badFile, hasCode(err, api.Invalid):
		return exitUsage
	}
	return exitFailed
}

type action func(ctx context.Context, args []string) error

// local makes the body of a command that needs no agent.
func (a *app) local(do action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		// These stay for long, where memory counts for more.
		if !slices.Contains([]string{"agent", "run", "tui"}, cmd.Name()) {
			collectLate()
		}
		a.started = true
		return do(cmd.Context(), args)
	}
}

// startGrace lets a command follow `sched agent &` at once.
const startGrace = time.Second

// remote makes the body of a command that calls the agent through a.client.
func (a *app) remote(do action) func(*cobra.Command, []string) error {
	return a.local(func(ctx context.Context, args []string) (err error) {
		a.target.Grace = startGrace
		if a.client, err = a.connect(); err != nil {
			return err
		}
		defer a.client.Close()
		defer a.sayStale()
		return do(ctx, args)
	})
}

func (a *app) sayStale() {
	stale := a.client.Stale()
	if stale != "" && stale != a.staleSaid {
		a.warn("this answer may be stale: " + stale)
	}
	a.staleSaid = stale
}
