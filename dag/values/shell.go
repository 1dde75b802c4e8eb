package values

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"example.com/sched/dag"
)

// maxArg is the most that Linux takes as one argument or one NAME=value.
const maxArg = 131_071

// carrier starts the names of the variables that carry values to the shell.
const carrier = "SCHED_VALUE_"

// Command is a shell task with its values filled in.
type Command struct {
	Script string
	// Env is the task's env and the variables that Script refers to, as NAME=value.
	Env   []string
	Stdin string
	// Pipeline says that the script has a pipeline, and so needs pipefail. It
	// is false for a task with its own `shell:`.
	Pipeline bool

	secrets *finder
}

// Mask is Filler.Mask for the command's output: it puts ${NAME} back wherever
// that holds what was filled into env.
func (c Command) Mask(w io.Writer) io.WriteCloser { return &mask{w: w, secrets: c.secrets} }

// FillShell fills a shell or container task. A value that sched did not make
// never enters the script: it travels in a variable, and the script refers to that.
func FillShell(task *dag.Task, v *dag.Values, lookupEnv func(string) (string, bool)) (Command, error) {
	sh := task.Command()
	cmd := Command{Stdin: sh.Stdin}
	f := Filler{task: task, values: v, lookupEnv: lookupEnv}
	for _, p := range sh.Env {
		value, err := splice(p.Value, f.scan(p.Value), func(_ int, r ref) (string, error) { return f.resolve(r) })
		if err != nil {
			return Command{}, fmt.Errorf("env %s: %w", p.Name, err)
		}
		if err := cmd.setenv(p.Name, value); err != nil {
			return Command{}, fmt.Errorf("env %s %w", p.Name, err)
		}
	}
	cmd.secrets = f.secrets()
	var err error
	if !task.Literal {
		if cmd.Stdin, err = FillText(sh.Stdin, v); err != nil {
			return Command{}, fmt.Errorf("stdin: %w", err)
		}
	}
	if err := cmd.fillScript(sh, scan(sh.Command, !task.Literal, false), v); err != nil {
		return Command{}, err
	}
	return cmd, nil
}

func (c *Command) setenv(name, value string) error {
	const advice = "pass it in stdin or in a file"
	if strings.IndexByte(value, 0) >= 0 {
		return fmt.Errorf("holds a NUL byte, which no argument or variable can carry; %s", advice)
	}
	if len(name)+1+len(value) > maxArg {
		return fmt.Errorf("is %d bytes long, and a variable holds at most 131,071 with its name; %s", len(value), advice)
	}
	c.Env = append(c.Env, name+"="+value)
	return nil
}

func (c *Command) fillScript(sh *dag.Shell, refs []ref, v *dag.Values) (err error) {
	text := sh.Command
	if len(refs) == 0 {
		c.Script = text
		c.Pipeline = len(sh.Program) == 0 && mayPipe(text) && hasPipeline(parseShell(text, shBash))
		return nil
	}
	spots, tree, errs := placeInShell(text, refs, sh)
	if len(errs) > 0 {
		return errs[0]
	}
	c.Pipeline = len(sh.Program) == 0 && mayPipe(text) && hasPipeline(tree, nil)

	carriers := map[string]string{}
	c.Script, err = splice(text, refs, func(i int, r ref) (string, error) {
		spot := spots[i]
		switch {
		case spot.comment:
			return text[r.start:r.end], nil
		case spot.refusal != "":
			return r.inline(v)
		}
		s, err := r.value(v)
		if err != nil {
			return "", err
		}
		// A date or a number is written out, which also serves {1..N}, unless it
		// would lengthen a variable's name or name a file descriptor.
		redirected := strings.HasPrefix(text[r.end:], ">") || strings.HasPrefix(text[r.end:], "<")
		if r.own() && s != "" && isDigit(rune(s[0])) && isPlain(s) && !spot.afterName && !redirected {
			return s, nil
		}
		name, ok := carriers[r.String()]
		if !ok {
			name = carrier + strconv.Itoa(len(carriers)+1)
			carriers[r.String()] = name
			if err := c.setenv(name, s); err != nil {
				return "", fmt.Errorf("%s %w", r, err)
			}
		}
		return strings.ReplaceAll(spot.form, "V", name), nil
	})
	return err
}

// mayPipe reports whether the text has a | that is not half of ||.
func mayPipe(text string) bool {
	return strings.IndexByte(text, '|') >= 0 && strings.Count(text, "|") > 2*strings.Count(text, "||") ||
		strings.Contains(text, `\||`)
}

// FillWords fills {{ }} in texts that each reach a program whole, such as the
// arguments of a container.
func FillWords(task *dag.Task, v *dag.Values, words []string) (filled []string, err error) {
	if task.Literal {
		return words, nil
	}
	filled = make([]string, len(words))
	for i, word := range words {
		if filled[i], err = FillText(word, v); err != nil {
			return nil, err
		}
	}
	return filled, nil
}
