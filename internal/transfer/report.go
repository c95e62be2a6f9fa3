package transfer

import (
	"fmt"
	"strings"
	"time"

	"github.com/h5/h5/internal/object"
)

// Report tells the path that one rank's part of a transfer took.
type Report struct {
	Driver      string // the storage in use
	Layout      string // as LayoutName gives it
	Mode        Mode   // Independent, Direct or TwoPhase
	Why         string // the reason for the mode
	Aggregators int    // in TwoPhase
	Converted   bool   // elements went through a conversion, not straight
	Filtered    bool

	Elements  int // selected
	Calls     int // reads and writes of storage
	Bytes     int // that those calls moved
	Mapped    int // bytes of the file reached through a mapping instead
	Exchanged int // bytes sent to other ranks
	Logged    int // bytes set aside until the next Flush or collective call

	// Time by stage, summed over the goroutines at work. Copy is gathering, scattering and
	// conversion, and includes the page faults of a mapping.
	Copy, Filter, Storage, Exchange time.Duration
	Total                           time.Duration // on the clock
}

// String names the mode.
func (m Mode) String() string {
	return [...]string{"independent", "collective", "direct", "two-phase"}[m&3]
}

// String returns the report as a line of text.
func (r Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s (%s), %s on %s", r.Mode, r.Why, r.Layout, r.Driver)
	if r.Converted {
		b.WriteString(", converted")
	} else {
		b.WriteString(", no conversion")
	}
	if r.Filtered {
		b.WriteString(", filtered")
	}
	fmt.Fprintf(&b, ": %d elements; %d bytes in %d calls, %d mapped, %d exchanged, %d logged",
		r.Elements, r.Bytes, r.Calls, r.Mapped, r.Exchanged, r.Logged)
	fmt.Fprintf(&b, "; %v (copy %v, filter %v, storage %v, exchange %v)", r.Total, r.Copy, r.Filter, r.Storage, r.Exchange)
	return b.String()
}

// LayoutName says how a dataset is stored.
func LayoutName(d *object.Dataset) string {
	if len(d.External) > 0 {
		return "external"
	}
	return [...]string{"compact", "contiguous", "chunked", "virtual"}[d.Layout.Class&3]
}

// explain starts the job's report, if it has one.
func (j *job) explain(mode Mode, why string) {
	if r := j.report; r != nil {
		r.Layout, r.Mode, r.Why = LayoutName(j.d.desc), mode, why
		r.Converted, r.Filtered = r.Converted || j.plan != nil, r.Filtered || j.d.pipeline != nil
		r.Elements += j.n
	}
}

// add folds in a worker's counts.
func (r *Report) add(w *Report) {
	r.Calls += w.Calls
	r.Bytes += w.Bytes
	r.Mapped += w.Mapped
	r.Exchanged += w.Exchanged
	r.Logged += w.Logged
	r.Copy += w.Copy
	r.Filter += w.Filter
	r.Storage += w.Storage
	r.Exchange += w.Exchange
}

// stopwatch reads the clock only for a transfer that is being explained.
type stopwatch bool

func (s stopwatch) start() (t time.Time) {
	if s {
		t = time.Now()
	}
	return t
}

func (s stopwatch) stop(start time.Time, stage *time.Duration) {
	if s {
		*stage += time.Since(start)
	}
}
