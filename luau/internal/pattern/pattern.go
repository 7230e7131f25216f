// Package pattern matches Luau's string patterns by backtracking, within a budget of steps.
package pattern

import (
	"errors"
	"fmt"
	"strings"
)

const (
	maxCaptures = 32
	maxDepth    = 200

	// Special values of Capture.End.
	endOpen     = -1
	endPosition = -2
)

// ErrBudgetExceeded means that Matcher.Budget ran out. Any other error of this package describes a malformed pattern.
var ErrBudgetExceeded = errors.New("pattern matching exceeded its budget of steps")

// Capture is the range [Start, End) of the subject.
type Capture struct{ Start, End int }

// IsPosition reports whether c comes from `()`, in which case only Start is meaningful.
func (c Capture) IsPosition() bool { return c.End == endPosition }

// Matcher matches Pattern against Subject. The caller strips a leading '^' from Pattern.
type Matcher struct {
	Subject, Pattern string
	// Budget is the number of steps left. A step compares one byte of Subject with one item of Pattern.
	Budget int

	captures     [maxCaptures]Capture
	captureCount int
	depth        int
	err          error
}

// Captures returns the captures of the last match.
func (m *Matcher) Captures() []Capture { return m.captures[:m.captureCount] }

// Find returns the first match that starts at or after offset, or exactly at offset if isAnchored.
func (m *Matcher) Find(offset int, isAnchored bool) (match Capture, found bool, err error) {
	for ; offset <= len(m.Subject) && m.err == nil; offset++ {
		if m.captureCount = 0; !isAnchored {
			offset = m.skipMismatches(offset)
		}
		if end := m.matchNested(offset, 0); end >= 0 && m.err == nil {
			for _, capture := range m.Captures() {
				if capture.End == endOpen {
					return Capture{}, false, errors.New("unfinished capture")
				}
			}
			return Capture{offset, end}, true, nil
		}
		if isAnchored {
			break
		}
	}
	return Capture{}, false, m.err
}

// The match methods take an offset s in Subject and an offset p in Pattern. They return the end of the match, or noMatch.
const noMatch = -1

// setError records the first error, which stops all matching.
func (m *Matcher) setError(err error) int {
	if m.err == nil {
		m.err = err
	}
	return noMatch
}

func (m *Matcher) matchNested(s, p int) int {
	if m.depth == maxDepth {
		return m.setError(errors.New("pattern too complex"))
	}
	m.depth++
	end := m.matchItems(s, p)
	m.depth--
	return end
}

func (m *Matcher) matchItems(s, p int) int {
	for s != noMatch && p < len(m.Pattern) {
		if m.Budget--; m.Budget < 0 {
			return m.setError(ErrBudgetExceeded)
		}
		switch item := m.Pattern[p:]; {
		case item[0] == '(':
			return m.openCapture(s, p+1)
		case item[0] == ')':
			return m.closeCapture(s, p+1)
		case item == "$":
			if s != len(m.Subject) {
				return noMatch
			}
			return s
		case item[0] == '%' && len(item) > 1 && item[1] == 'b':
			s, p = m.matchBalanced(s, p+2), p+4
		case item[0] == '%' && len(item) > 1 && item[1] == 'f':
			s, p = m.matchFrontier(s, p+2)
		case item[0] == '%' && len(item) > 1 && item[1] >= '0' && item[1] <= '9':
			s, p = m.matchBackReference(s, int(item[1]-'0')), p+2
		default:
			class := m.readClass(p)
			if class == "" {
				return noMatch
			}
			p += len(class)
			isMatch := m.matchesAt(s, class)
			if p < len(m.Pattern) && isQuantifier(m.Pattern[p]) {
				if isMatch {
					return m.matchRepetition(s, p+1, class, m.Pattern[p])
				}
				if m.Pattern[p] == '+' {
					return noMatch
				}
				p++
				continue
			}
			if !isMatch {
				return noMatch
			}
			s++
		}
	}
	return s
}

func isQuantifier(c byte) bool { return c == '*' || c == '+' || c == '-' || c == '?' }

// matchRepetition matches class, which is known to match at s, under quantifier, and then the pattern from p.
func (m *Matcher) matchRepetition(s, p int, class string, quantifier byte) int {
	if quantifier == '-' {
		for ; m.err == nil; s++ {
			if end := m.matchNested(s, p); end != noMatch || !m.matchesAt(s, class) {
				return end
			}
		}
		return noMatch
	}
	longest := s + 1
	for quantifier != '?' && m.Budget >= 0 && m.matchesAt(longest, class) {
		longest++
	}
	if m.Budget < 0 {
		return m.setError(ErrBudgetExceeded)
	}
	if quantifier == '+' {
		s++
	}
	for ; longest >= s && m.err == nil; longest-- {
		if end := m.matchNested(longest, p); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (m *Matcher) openCapture(s, p int) int {
	if m.captureCount == maxCaptures {
		return m.setError(errors.New("too many captures"))
	}
	capture := Capture{s, endOpen}
	if strings.HasPrefix(m.Pattern[p:], ")") {
		capture.End = endPosition
		p++
	}
	m.captures[m.captureCount] = capture
	m.captureCount++
	end := m.matchNested(s, p)
	if end == noMatch {
		m.captureCount--
	}
	return end
}

func (m *Matcher) closeCapture(s, p int) int {
	for i := m.captureCount - 1; i >= 0; i-- {
		if m.captures[i].End != endOpen {
			continue
		}
		m.captures[i].End = s
		end := m.matchNested(s, p)
		if end == noMatch {
			m.captures[i].End = endOpen
		}
		return end
	}
	return m.setError(errors.New("invalid pattern capture"))
}

func (m *Matcher) matchBackReference(s, number int) int {
	if number < 1 || number > m.captureCount || m.captures[number-1].End == endOpen {
		return m.setError(fmt.Errorf("invalid capture index %%%d", number))
	}
	capture := m.captures[number-1]
	if capture.IsPosition() {
		return noMatch
	}
	text := m.Subject[capture.Start:capture.End]
	m.Budget -= len(text) / 64
	if !strings.HasPrefix(m.Subject[s:], text) {
		return noMatch
	}
	return s + len(text)
}

// matchBalanced matches `%bxy`, where p is the offset of x.
func (m *Matcher) matchBalanced(s, p int) int {
	if p+1 >= len(m.Pattern) {
		return m.setError(errors.New("malformed pattern (missing arguments to '%b')"))
	}
	opening, closing := m.Pattern[p], m.Pattern[p+1]
	if s == len(m.Subject) || m.Subject[s] != opening {
		return noMatch
	}
	for depth := 1; s+1 < len(m.Subject); {
		s++
		m.Budget--
		switch m.Subject[s] {
		case closing:
			if depth--; depth == 0 {
				return s + 1
			}
		case opening:
			depth++
		}
	}
	return noMatch
}

// matchFrontier matches `%f[set]`, where p is the offset of the set. It also returns the offset after the set.
func (m *Matcher) matchFrontier(s, p int) (end, next int) {
	if !strings.HasPrefix(m.Pattern[p:], "[") {
		return m.setError(errors.New("missing '[' after '%f' in pattern")), p
	}
	set := m.readClass(p)
	var previous, current byte
	if s > 0 {
		previous = m.Subject[s-1]
	}
	if s < len(m.Subject) {
		current = m.Subject[s]
	}
	if set == "" || matchesSet(previous, set) || !matchesSet(current, set) {
		return noMatch, p
	}
	return s, p + len(set)
}
