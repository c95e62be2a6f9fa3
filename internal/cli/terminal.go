package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/fatih/color"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// printf writes where an error can wait for a bufio.Writer's Flush, or has nowhere to go, as on stderr.
func printf(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }

// isTerminal reports whether w is a terminal.
func isTerminal(w io.Writer) bool { return term.IsTerminal(descriptorOf(w)) }

// descriptorOf returns the descriptor of the file that w writes to, or -1.
func descriptorOf(w io.Writer) int {
	switch w := w.(type) {
	case *watchedWriter:
		return descriptorOf(w.Writer)
	case *os.File:
		return int(w.Fd())
	}
	return -1
}

// Styles for stdout, as in bold.Sprint(name). They do nothing off a terminal or under NO_COLOR.
var (
	bold  = color.New(color.Bold)
	faint = color.New(color.Faint)
	blue  = color.New(color.FgBlue, color.Bold)
	cyan  = color.New(color.FgCyan)
	red   = color.New(color.FgRed)
)

// escape spells out the control characters and invalid bytes of s as Go does, so that it is safe on a terminal.
func escape(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, isControl) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, n := utf8.DecodeRuneInString(s)
		if isControl(r) || r == utf8.RuneError && n == 1 {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:n]), `"`))
		} else {
			b.WriteString(s[:n])
		}
		s = s[n:]
	}
	return b.String()
}

func isControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}

// byteSize writes a number of bytes for people, as in "1.5 MiB".
func byteSize(n int) string { return humanize.IBytes(uint64(n)) }

// progress is a bar with rate and time left. It is safe for concurrent use, and a nil one does nothing.
type progress struct{ bar *progressbar.ProgressBar }

// newProgress returns a bar for work on total bytes, or -1 if that is unknown. It is nil unless stderr is a terminal.
func newProgress(stderr io.Writer, label string, total int) *progress {
	if !isTerminal(stderr) || total == 0 {
		return nil
	}
	const quick = 300 * time.Millisecond // Work that ends sooner gets no bar.
	p := new(progress)
	p.bar = progressbar.NewOptions(total,
		progressbar.OptionSetWriter(lateWriter{stderr, time.Now().Add(quick)}),
		progressbar.OptionSetDescription(escape(label)),
		progressbar.OptionShowBytes(true),
		progressbar.OptionUseIECUnits(true),
		progressbar.OptionSetWidth(24),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish())
	return p
}

// add counts bytes as done.
func (p *progress) add(bytes int) {
	if p != nil {
		_ = p.bar.Add(bytes)
	}
}

// clear takes the bar off the screen until the next add. Call it before printing, and at the end.
func (p *progress) clear() {
	if p != nil {
		_ = p.bar.Clear()
	}
}

// lateWriter drops what is written before a given time.
type lateWriter struct {
	w    io.Writer
	from time.Time
}

func (l lateWriter) Write(p []byte) (int, error) {
	if time.Now().Before(l.from) {
		return len(p), nil
	}
	return l.w.Write(p)
}
