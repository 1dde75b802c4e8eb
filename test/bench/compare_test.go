// Package bench times the real binary, with default settings, beside the floor
// (GNU make or bare spawns) and beside its peers, all in the same run.
package bench

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"example.com/sched/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// measure takes one sample, of which less is better. NaN sits a round out.
type measure func() float64

// rival is what sched is compared with.
type rival struct {
	name    string
	measure measure
}

// timed measures in milliseconds.
func timed(work func()) measure {
	return func() float64 {
		start := time.Now()
		work()
		return time.Since(start).Seconds() * 1000
	}
}

// everyRound is more rounds than a benchmark has.
const everyRound = math.MaxInt

// atMost measures only in the first rounds.
func atMost(rounds int, m measure) measure {
	return func() float64 {
		if rounds--; rounds < 0 {
			return math.NaN()
		}
		return m()
	}
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}

// compare lets sched and its rivals take turns. It prints the medians, and each
// rival's ratio to sched with its range.
func compare(b *testing.B, unit string, sched measure, rivals ...rival) {
	var ours []float64
	theirs, ratios := make([][]float64, len(rivals)), make([][]float64, len(rivals))
	for b.Loop() {
		mine := sched()
		ours = append(ours, mine)
		for i, r := range rivals {
			if other := r.measure(); !math.IsNaN(other) {
				theirs[i], ratios[i] = append(theirs[i], other), append(ratios[i], other/mine)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(quantile(ours, 0.5), unit)
	for i, r := range rivals {
		ratio, low, high, form := quantile(ratios[i], 0.5), slices.Min(ratios[i]), slices.Max(ratios[i]), "which is %.2f times sched (%.2f to %.2f)"
		if ratio < 1 {
			ratio, low, high, form = 1/ratio, 1/high, 1/low, "of which sched takes %.2f times (%.2f to %.2f)"
		}
		if len(theirs[i]) < len(ours) {
			form += fmt.Sprintf(", in %d of %d rounds", len(theirs[i]), len(ours))
		}
		b.Logf("%s: %.5g %s, "+form, r.name, quantile(theirs[i], 0.5), unit, ratio, low, high)
	}
}

func eightConnections() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
}

// eightClients has each of eight goroutines do something so many times.
func eightClients(each int, do func(client int)) {
	var clients sync.WaitGroup
	for client := range 8 {
		clients.Go(func() {
			for range each {
				do(client)
			}
		})
	}
	clients.Wait()
}
