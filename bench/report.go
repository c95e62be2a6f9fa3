package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const mib = 1 << 20

const tableHead = `| Workload | libhdf5, ms | h5, ms | Ratio | Target | Goroutines, ms (ratio) | libhdf5 memory, MiB | h5 memory, MiB | libhdf5 file, MiB | h5 file, MiB | Best libhdf5 | Notes |
|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|---|---|
`

const tableLegend = `
Times run from open to close. With two ranks, "h5" is on MPI ranks. Memory is the peak growth of anonymous
memory over all ranks, beyond the caller's buffers, with that of mapped pages in brackets.
`

// figure formats x with three significant digits, or as a whole number if it has more.
func figure(x float64) string {
	decimals := 0
	if x > 0 {
		decimals = min(3, max(0, 2-int(math.Floor(math.Log10(x)))))
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}

// ratio returns libhdf5's time over a side's, or 0 if either is missing.
func (r row) ratio(s side) float64 {
	if r.best[libhdf5] == nil || r.best[s] == nil {
		return 0
	}
	return r.best[libhdf5].seconds / r.best[s].seconds
}

// h5 returns the entry whose memory and file the table shows.
func (r row) h5() *entry {
	if r.best[h5Main] != nil {
		return r.best[h5Main]
	}
	return r.best[h5Goroutines]
}

// tooLarge reports whether h5 wrote a file over 3% larger than libhdf5's, plus 4 MiB if it is not compressed.
func (r row) tooLarge() bool {
	if r.best[libhdf5] == nil || r.h5() == nil {
		return false
	}
	limit := 1.03 * float64(r.best[libhdf5].fileSize)
	if r.Filter == "" {
		limit += 4 * mib
	}
	return float64(r.h5().fileSize) > limit
}

func (r row) notes() string {
	var notes []string
	if r.err != nil {
		notes = append(notes, "**failed**")
	}
	if ratio := r.ratio(h5Main); ratio > 0 && ratio < r.target {
		notes = append(notes, "under target")
	}
	if r.tooLarge() {
		notes = append(notes, "file too large")
	}
	for _, e := range r.best {
		if e != nil && r.HTTP {
			notes = append(notes, fmt.Sprintf("%s: %d requests for %.1f MiB", strings.Fields(e.String())[0], e.requests, float64(e.fetched)/mib))
		}
	}
	return strings.Join(notes, ", ")
}

// String returns the row as a line of the table.
func (r row) String() string {
	show := func(e *entry, cell func(*entry) string) string {
		if e == nil {
			return ""
		}
		return cell(e)
	}
	millis := func(e *entry) string { return figure(e.seconds * 1000) }
	memory := func(e *entry) string {
		if math.IsNaN(e.anonymous) {
			return ""
		}
		return fmt.Sprintf("%.0f [%.0f]", e.anonymous/mib, e.mapped/mib)
	}
	size := func(e *entry) string { return fmt.Sprintf("%.1f", float64(e.fileSize)/mib) }
	winner := func(e *entry) string { return strings.TrimPrefix(e.String(), "libhdf5 ") }

	theirs, ratio, goroutines := r.best[libhdf5], "", show(r.best[h5Goroutines], millis)
	if x := r.ratio(h5Main); x > 0 {
		ratio = "**" + figure(x) + "**"
	}
	if x := r.ratio(h5Goroutines); x > 0 {
		goroutines += " (" + figure(x) + ")"
	}
	return "| " + strings.Join([]string{
		r.name, show(theirs, millis), show(r.best[h5Main], millis), ratio, fmt.Sprint(r.target), goroutines,
		show(theirs, memory), show(r.h5(), memory), show(theirs, size), show(r.h5(), size), show(theirs, winner), r.notes(),
	}, " | ") + " |"
}

const growthHead = `| Workload | h5, ms | At ten times | Growth | libhdf5's growth | Ratios | h5 memory, MiB | libhdf5 memory, MiB |
|---|--:|--:|--:|--:|--:|--:|--:|`

// growth returns a line of that table, for a workload that both sides ran at two sizes.
func growth(small, large row) string {
	if small.ratio(h5Main) == 0 || large.ratio(h5Main) == 0 {
		return "| " + small.name + " | **failed** |"
	}
	factor := func(s side) string { return figure(large.best[s].seconds / small.best[s].seconds) }
	memory := func(s side) string {
		return fmt.Sprintf("%.0f, %.0f", small.best[s].anonymous/mib, large.best[s].anonymous/mib)
	}
	return "| " + strings.Join([]string{
		small.name, figure(small.h5().seconds * 1000), figure(large.h5().seconds * 1000), "**" + factor(h5Main) + "**", factor(libhdf5),
		figure(small.ratio(h5Main)) + ", " + figure(large.ratio(h5Main)), memory(h5Main), memory(libhdf5),
	}, " | ") + " |"
}

// compared returns the rows that have a ratio.
func compared(rows []row) (kept []row) {
	for _, r := range rows {
		if r.ratio(h5Main) > 0 {
			kept = append(kept, r)
		}
	}
	return kept
}

// summary gives the geometric mean of rows, which all have a ratio.
func summary(rows []row) string {
	logs, met := 0.0, 0
	for _, r := range rows {
		logs += math.Log(r.ratio(h5Main))
		if r.ratio(h5Main) >= r.target && !r.tooLarge() && r.err == nil {
			met++
		}
	}
	return fmt.Sprintf("Geometric mean of %d ratios: %s. Targets met: %d.", len(rows), figure(math.Exp(logs/float64(len(rows)))), met)
}

// chart draws the ratios as an SVG of bars from 1 on a logarithmic axis, with a mark at each target.
func chart(rows []row) string {
	const width, left, right, top, pitch = 760, 210, 50, 56, 18
	low, high := 1.0, 2.0
	for _, r := range rows {
		low, high = min(low, r.ratio(h5Main)), max(high, r.ratio(h5Main), r.target)
	}
	low, high = math.Floor(math.Log2(low)), math.Ceil(math.Log2(high))
	x := func(ratio float64) float64 { return left + (math.Log2(ratio)-low)/(high-low)*(width-left-right) }
	bottom := top + pitch*len(rows)

	var svg strings.Builder
	put := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	put(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`, width, bottom+28)
	put(`<rect width="100%%" height="100%%" fill="white"/>`)
	put(`<text x="12" y="22" font-size="14" font-weight="bold">libhdf5's time over h5's</text>`)
	put(`<text x="12" y="40">%s A black mark is a target.</text>`, summary(rows))
	for power := low; power <= high; power++ {
		ratio := math.Exp2(power)
		put(`<path d="M%.1f %dV%d" stroke="#ddd"/>`, x(ratio), top, bottom)
		put(`<text x="%.1f" y="%d" text-anchor="middle">%.3g×</text>`, x(ratio), bottom+16, ratio)
	}
	for i, r := range rows {
		y, ratio, colour := top+pitch*i, r.ratio(h5Main), "#2b7bba"
		if ratio < r.target {
			colour = "#e08a2e"
		}
		put(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+13, r.name)
		put(`<path d="M%.1f %dH%.1f" stroke="%s" stroke-width="12"/>`, x(1), y+9, x(ratio), colour)
		put(`<path d="M%.1f %dv16" stroke="black" stroke-width="2"/>`, x(r.target), y+1)
		put(`<text x="%.1f" y="%d">%s</text>`, x(max(ratio, r.target))+6, y+13, figure(ratio))
	}
	put(`</svg>`)
	return svg.String()
}
