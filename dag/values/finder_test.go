package values

import (
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"example.com/sched/dag"
)

// plainlyHidden tries every secret at every position. If more is to come, it stops
// where one may have begun.
func plainlyHidden(text string, secrets []dag.Pair, more bool) string {
	var out strings.Builder
	for text != "" {
		shown, length := text[:1], 1
		for _, s := range secrets {
			if more && len(text) < len(s.Value) && strings.HasPrefix(s.Value, text) {
				return out.String()
			}
			if len(s.Value) > length && strings.HasPrefix(text, s.Value) {
				shown, length = "${"+s.Name+"}", len(s.Value)
			}
		}
		out.WriteString(shown)
		text = text[length:]
	}
	return out.String()
}

// With so few letters, secrets start, end and overlap one another in every way.
func TestMaskAgreesWithAPlainSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 3000 {
		letters, shortest := 2+random.IntN(3), MinHidden+random.IntN(2*maxStride)
		var pool []string
		piece := func() string {
			if len(pool) == 0 || random.IntN(3) == 0 {
				return string(rune('a' + random.IntN(letters)))
			}
			whole := pool[random.IntN(len(pool))]
			cut := random.IntN(len(whole))
			return []string{whole, whole[:cut], whole[cut:]}[random.IntN(3)]
		}
		atLeast := func(length int) (s string) {
			for len(s) < length {
				s += piece()
			}
			return s
		}
		secrets := make([]dag.Pair, 1+random.IntN(8))
		for i := range secrets {
			secrets[i] = dag.Pair{Name: "S" + strconv.Itoa(i), Value: atLeast(shortest)}
			pool = append(pool, secrets[i].Value)
		}
		f, text := Hiding(secrets), atLeast(random.IntN(300))
		var out strings.Builder
		m := f.Mask(&out)
		for at := 0; at < len(text); {
			end := min(at+1+random.IntN(80), len(text))
			_, _ = io.WriteString(m, text[at:end])
			if at = end; out.String() != plainlyHidden(text[:end], secrets, true) {
				t.Fatalf("with %q, the start %q gave %q", secrets, text[:end], &out)
			}
		}
		if want := plainlyHidden(text, secrets, false); m.Close() != nil || out.String() != want || f.Hide(text) != want {
			t.Fatalf("with %q, %q gave %q and %q, not %q", secrets, text, &out, f.Hide(text), want)
		}
	}
}

func TestAValueFilledAfterHidingIsHiddenToo(t *testing.T) {
	f := filler("")
	for _, name := range []string{"${BASE}", "${TOKEN}"} {
		if filled, err := f.Header(name); err != nil || f.Hide(filled) != name {
			t.Errorf("%s is shown as %q, %v", name, f.Hide(filled), err)
		}
	}
}
