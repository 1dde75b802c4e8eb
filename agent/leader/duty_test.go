package leader

import (
	"testing"
	"time"
)

func TestNapsShortenAsAnInstantNears(t *testing.T) {
	for left, want := range map[time.Duration]time.Duration{
		time.Millisecond: time.Millisecond, time.Minute: shortNap, 5 * time.Minute: 5 * time.Second, time.Hour: longNap,
	} {
		if got := nap(left); got != want {
			t.Errorf("with %v left, a nap lasts %v; want %v", left, got, want)
		}
	}
}
