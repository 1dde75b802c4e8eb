package schedule

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/robfig/cron/v3"
)

// set holds the numbers 0 to 63, one in each bit.
type set uint64

// between returns the set of lo to hi, both included.
func between(lo, hi int) set { return (1<<(hi+1) - 1) &^ (1<<lo - 1) }

func (s set) has(n int) bool { return s>>n&1 != 0 }
func (s set) len() int       { return bits.OnesCount64(uint64(s)) }

// seek returns the nearest member at or beyond n, going in the direction dir.
func (s set) seek(n, dir int) (int, bool) {
	if dir == forward {
		s &^= 1<<n - 1
		return bits.TrailingZeros64(uint64(s)), s != 0
	}
	s &= 1<<(n+1) - 1
	return bits.Len64(uint64(s)) - 1, s != 0
}

func (s set) members() []int {
	var members []int
	for ; s != 0; s &= s - 1 {
		members = append(members, bits.TrailingZeros64(uint64(s)))
	}
	return members
}

// field is one column of a cron expression.
type field struct {
	name     string
	place    cron.ParseOption
	min, max int    // as written
	cycle    int    // how many values there are before a range wraps
	base     int    // the library's number for min
	hint     string // what the field takes, for errors
}

var (
	secondField   = field{"second", cron.Second, 0, 59, 60, 0, "0 to 59"}
	minuteField   = field{"minute", cron.Minute, 0, 59, 60, 0, "0 to 59"}
	hourField     = field{"hour", cron.Hour, 0, 23, 24, 0, "0 to 23"}
	dayField      = field{"day of month", cron.Dom, 1, 31, 31, 1, "1 to 31"}
	monthField    = field{"month", cron.Month, 1, 12, 12, 1, "1 to 12 or JAN to DEC"}
	unixWeekday   = field{"weekday", cron.Dow, 0, 7, 7, 0, "0 to 7 (both are Sunday) or SUN to SAT"}
	quartzWeekday = field{"weekday", cron.Dow, 1, 7, 7, 0, "1 (Sunday) to 7 or SUN to SAT"}
	yearField     = field{name: "year", min: 1970, max: 2199, hint: "1970 to 2199"}
)

// span is one item of a field's list, in the numbers of its dialect. It wraps
// if lo is above hi.
type span struct{ lo, hi, step int }

// parse reads a whole field into the library's numbering, where Sunday is 0.
// If special is not nil, it sees each item first and says whether it took it.
func (f *field) parse(text string, special func(item string) (bool, error)) (set, error) {
	var all set
	for item := range strings.SplitSeq(strings.ToUpper(text), ",") {
		if special != nil {
			took, err := special(item)
			if err != nil {
				return 0, f.blame(text, err)
			}
			if took {
				continue
			}
		}
		sp, err := f.span(item)
		if err != nil {
			return 0, f.blame(text, err)
		}
		values, err := f.expand(sp)
		if err != nil {
			return 0, f.blame(text, err)
		}
		all |= values
	}
	return all, nil
}

func (f *field) blame(text string, err error) error {
	return fmt.Errorf("%s field %q: %w", f.name, text, err)
}

// span reads *, a value or a range, each with an optional step.
func (f *field) span(item string) (sp span, err error) {
	if item == "" {
		return sp, errors.New("the list has an empty item; remove the extra comma")
	}
	sp = span{f.min, f.max, 1}
	bounds, step, stepped := strings.Cut(item, "/")
	if stepped {
		var ok bool
		if sp.step, ok = number(step); !ok || sp.step == 0 {
			return sp, fmt.Errorf("the step %q cannot advance; use a whole number from 1, as in */5", step)
		}
	}
	if bounds == "*" || bounds == "" {
		return sp, nil
	}
	lo, hi, ranged := strings.Cut(bounds, "-")
	if ranged && (lo == "" || hi == "") {
		return sp, fmt.Errorf("the range %q lacks an end; give both, as in %d-%d", bounds, f.min, f.max)
	}
	if sp.lo, err = f.value(lo); err != nil {
		return sp, err
	}
	if ranged {
		sp.hi, err = f.value(hi)
	} else if !stepped {
		sp.hi = sp.lo
	}
	return sp, err
}

// value reads one number or name.
func (f *field) value(text string) (int, error) {
	if n, ok := number(text); ok {
		if n < f.min || n > f.max {
			return 0, fmt.Errorf("%d is out of range; use %s", n, f.hint)
		}
		return n, nil
	}
	if f.place != 0 && len(text) == 3 && strings.Trim(text, letters) == "" {
		if named, err := f.library(text); err == nil && named.len() == 1 {
			return named.members()[0] - f.base + f.min, nil
		}
	}
	return 0, fmt.Errorf("%q is not a valid %s; use %s", text, f.name, f.hint)
}

// expand lists the values of a span. The library takes neither a range that
// wraps nor weekday 7, so what lies past the end of the cycle is a second range.
func (f *field) expand(sp span) (set, error) {
	lo, hi, top := sp.lo-f.min+f.base, sp.hi-f.min+f.base, f.base+f.cycle-1
	if lo > hi {
		hi += f.cycle
	}
	if sp.step == 1 {
		return between(lo, min(hi, top)) | between(f.base, max(hi-f.cycle, f.base-1)), nil
	}
	var ranges []string
	for lo <= hi {
		if lo <= top {
			end := min(hi, top)
			ranges = append(ranges, fmt.Sprintf("%d-%d/%d", lo, end, sp.step))
			lo += ((end-lo)/sp.step + 1) * sp.step
		}
		lo, hi = lo-f.cycle, hi-f.cycle
	}
	return f.library(strings.Join(ranges, ","))
}

// library has robfig/cron parse text as this field.
func (f *field) library(text string) (set, error) {
	parsed, err := cron.NewParser(f.place).Parse(text)
	if err != nil {
		return 0, err
	}
	spec := parsed.(*cron.SpecSchedule)
	switch f.place {
	case cron.Second:
		return set(spec.Second), nil
	case cron.Minute:
		return set(spec.Minute), nil
	case cron.Hour:
		return set(spec.Hour), nil
	case cron.Dom:
		return set(spec.Dom), nil
	case cron.Month:
		return set(spec.Month), nil
	default:
		return set(spec.Dow), nil
	}
}

const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

// number reads plain digits, without a sign.
func number(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 30)
	return int(n), err == nil
}
