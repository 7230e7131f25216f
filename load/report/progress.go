package report

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/playshard/playshard/load/game"
)

// In a pipe, a live run's progress is a line for every this many seconds.
const secondsPerLine = 10

// A simulation's progress is shown at most this often, in real time.
const (
	terminalInterval = 100 * time.Millisecond
	pipeInterval     = 2 * time.Second
)

// Progress shows a run as it goes: one line that changes on a terminal, and plain lines elsewhere.
type Progress struct {
	Out io.Writer
	// Columns is the terminal's width, or 0 if Out is no terminal.
	Columns int

	mu            sync.Mutex
	drawnWidth    int // Of the line that is on the terminal.
	lastShown     time.Time
	recent        game.Counts
	rejectedTotal int64
}

// Printf shows a message on a line of its own.
func (p *Progress) Printf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clearLine()
	fmt.Fprintln(p.Out, escapeControl(fmt.Sprintf(format, args...)))
	p.lastShown = time.Now()
}

// ShowSecond shows a second of a live run.
func (p *Progress) ShowSecond(duration time.Duration, s game.Second) {
	p.mu.Lock()
	defer p.mu.Unlock()
	elapsed, secondCount := s.Index+1, int64(1)
	p.recent.Accepted += s.Accepted
	p.recent.Rejected += s.Rejected
	p.rejectedTotal += s.Rejected
	if p.Columns == 0 {
		if elapsed%secondsPerLine != 0 {
			return
		}
		secondCount = secondsPerLine
	}
	p99 := "-"
	if s.Accepted > 0 {
		p99 = fmt.Sprintf("%.1f ms", toMilliseconds(s.P99))
	}
	p.drawLine(fmt.Sprintf("%4d/%.0f s %7s accepted/s %7s refused/s  p99 %8s  %s refused in all", elapsed, duration.Seconds(),
		formatCount(p.recent.Accepted/secondCount), formatCount(p.recent.Rejected/secondCount), p99, formatCount(p.rejectedTotal)))
	p.recent = game.Counts{}
}

// ShowSimulatedSecond shows a second of a simulated run, unless the last line is recent.
func (p *Progress) ShowSimulatedSecond(duration time.Duration, s game.Second) {
	p.ShowStep(fmt.Sprintf("Simulated %d/%.0f s", s.Index+1, duration.Seconds()))
}

// ShowStep shows what the simulator is doing, unless the last line is recent.
func (p *Progress) ShowStep(description string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if age := time.Since(p.lastShown); age >= pipeInterval || p.Columns > 0 && age >= terminalInterval {
		p.drawLine(description)
	}
}

func (p *Progress) drawLine(line string) {
	p.lastShown = time.Now()
	if p.Columns == 0 {
		fmt.Fprintln(p.Out, line)
		return
	}
	line = line[:min(len(line), p.Columns-1)] // A line that wrapped could not be redrawn.
	fmt.Fprintf(p.Out, "\r%-*s", p.drawnWidth, line)
	p.drawnWidth = len(line)
}

// Clear takes the changing line off the terminal.
func (p *Progress) Clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clearLine()
}

func (p *Progress) clearLine() {
	if p.drawnWidth > 0 {
		fmt.Fprintf(p.Out, "\r%s\r", strings.Repeat(" ", p.drawnWidth))
		p.drawnWidth = 0
	}
}
