package h5

import (
	"context"
	"time"

	"github.com/h5/h5/internal/transfer"
	"github.com/h5/h5/space"
)

// TransferOption changes what a Read, Write or Append moves, or how. The zero value does nothing.
type TransferOption struct {
	kind  optionKind
	n     int
	sel   space.Selection
	shape []int
	value any
}

type optionKind uint8

const (
	optionAt optionKind = iota + 1
	optionMemory
	optionClamp
	optionContext
	optionExplain
	optionMode // plus the mode
)

// At selects elements of the dataset. The default is all of them.
func At(sel space.Selection) TransferOption { return TransferOption{kind: optionAt, sel: sel} }

// Memory treats the buffer as an array of that shape, and selects elements of it. The two selections
// pair off in order, and may differ in shape and rank. The default is the whole buffer.
func Memory(shape []int, sel space.Selection) TransferOption {
	return TransferOption{kind: optionMemory, shape: shape, sel: sel}
}

func mode(m transfer.Mode, n int) TransferOption {
	return TransferOption{kind: optionMode + optionKind(m), n: n}
}

// Collective makes the transfer a call of all ranks, any of which may have nothing to move.
// h5 picks Direct or TwoPhase.
func Collective() TransferOption { return mode(transfer.Collective, 0) }

// Direct is Collective with each rank moving its own bytes. Only chunks that have to be stored
// whole, and that several ranks write, are exchanged.
func Direct() TransferOption { return mode(transfer.Direct, 0) }

// TwoPhase is Collective with that many ranks, spread over the nodes, doing all the I/O in long runs.
func TwoPhase(aggregators int) TransferOption { return mode(transfer.TwoPhase, aggregators) }

// Clamp stores a number that does not fit as the nearest that does, rather than failing with ErrRange.
func Clamp() TransferOption { return TransferOption{kind: optionClamp} }

// Context stops the transfer when ctx is done. A write may then be partly made. Abort drops it,
// unless it was over contiguous data that had been flushed.
func Context(ctx context.Context) TransferOption {
	return TransferOption{kind: optionContext, value: ctx}
}

// Explain fills r with the path that the transfer took, why, and what it cost.
func Explain(r *Report) TransferOption { return TransferOption{kind: optionExplain, value: r} }

// Report tells the path that one rank's part of a transfer took.
type Report struct {
	Driver      string // as File.Driver
	Layout      string // as Dataset.Layout
	Mode        Mode
	Why         string // the reason for the mode
	Aggregators int    // in two-phase I/O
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

// String returns the report as a line of text.
func (r Report) String() string { return transfer.Report(r).String() }

// Mode is how ranks shared a transfer. Its String method gives "independent", "direct" or "two-phase".
type Mode = transfer.Mode

// applyOptions fills in a request, and the part of a call that concerns it.
func applyOptions(r *transfer.Request, c *transfer.Call, opts []TransferOption) {
	for i := range opts {
		switch o := &opts[i]; o.kind {
		case 0:
		case optionAt:
			r.File, r.HasFile = o.sel, true
		case optionMemory:
			r.Memory, r.MemoryShape, r.HasMemory = o.sel, o.shape, true
		case optionClamp:
			r.Clamp = true
		case optionContext:
			r.Context, _ = o.value.(context.Context)
		case optionExplain:
			r.Report = (*transfer.Report)(o.value.(*Report))
			c.Report = r.Report
		default:
			c.Mode, c.Aggregators = transfer.Mode(o.kind-optionMode), o.n
		}
	}
}
