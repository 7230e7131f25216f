package pattern

import "errors"

// readClass returns the single-byte class at offset p of the pattern: a literal, '.', `%x` or `[set]`.
// If the class is malformed, it sets the error and returns "".
func (m *Matcher) readClass(p int) string {
	rest := m.Pattern[p:]
	switch rest[0] {
	case '%':
		if len(rest) == 1 {
			m.setError(errors.New("malformed pattern (ends with '%')"))
			return ""
		}
		return rest[:2]
	case '[':
		first := 1
		if len(rest) > 1 && rest[1] == '^' {
			first++
		}
		for i := first; i < len(rest); i++ {
			if rest[i] == '%' {
				i++
			} else if rest[i] == ']' && i > first {
				m.Budget -= i / 4
				return rest[:i+1]
			}
		}
		m.setError(errors.New("malformed pattern (missing ']')"))
		return ""
	}
	return rest[:1]
}

// matchesAt reports whether the subject has a byte at offset s, and class matches it.
func (m *Matcher) matchesAt(s int, class string) bool {
	if s >= len(m.Subject) {
		return false
	}
	m.Budget -= 1 + len(class)/4
	switch c := m.Subject[s]; class[0] {
	case '.':
		return true
	case '%':
		return matchesEscape(c, class[1])
	case '[':
		return matchesSet(c, class)
	default:
		return c == class[0]
	}
}

// skipMismatches returns the first offset from s at which the subject can match, judging by the pattern's first item.
func (m *Matcher) skipMismatches(s int) int {
	if first := m.Pattern; len(first) >= 2 && first[0] == '%' && namedClasses[first[1]] != nil {
		if len(first) == 2 || first[2] == '+' || !isQuantifier(first[2]) {
			start, members := s, namedClasses[first[1]]
			for s < len(m.Subject) && !members[m.Subject[s]] {
				s++
			}
			m.Budget -= (s - start) / 4
		}
	}
	return s
}

// matchesSet reports whether set, which includes its brackets, matches c.
func matchesSet(c byte, set string) bool {
	items := set[1 : len(set)-1]
	isNegated := items[0] == '^'
	if isNegated {
		items = items[1:]
	}
	for len(items) > 0 {
		var isMatch bool
		switch {
		case items[0] == '%' && len(items) > 1:
			isMatch, items = matchesEscape(c, items[1]), items[2:]
		case len(items) > 2 && items[1] == '-':
			isMatch, items = items[0] <= c && c <= items[2], items[3:]
		default:
			isMatch, items = items[0] == c, items[1:]
		}
		if isMatch {
			return !isNegated
		}
	}
	return isNegated
}

// matchesEscape reports whether '%' followed by letter matches c.
func matchesEscape(c, letter byte) bool {
	if members := namedClasses[letter]; members != nil {
		return members[c]
	}
	return c == letter
}

// namedClasses holds the members of `%a`, `%A` and so on, indexed by the letter.
var namedClasses = func() (classes [256]*[256]bool) {
	for _, letter := range []byte("acdglpsuwxz") {
		var members, others [256]bool
		for c := range members {
			members[c] = isInNamedClass(byte(c), letter)
			others[c] = !members[c]
		}
		classes[letter], classes[letter-'a'+'A'] = &members, &others
	}
	return classes
}()

func isInNamedClass(c, letter byte) bool {
	const lowerCaseBit = 0x20
	folded := c | lowerCaseBit
	isLetter, isDigit, isGraphic := folded >= 'a' && folded <= 'z', c >= '0' && c <= '9', c > ' ' && c <= '~'
	switch letter {
	case 'a':
		return isLetter
	case 'c':
		return c < ' ' || c == 0x7F
	case 'd':
		return isDigit
	case 'g':
		return isGraphic
	case 'l':
		return isLetter && c == folded
	case 'p':
		return isGraphic && !isLetter && !isDigit
	case 's':
		return c == ' ' || c >= '\t' && c <= '\r'
	case 'u':
		return isLetter && c != folded
	case 'w':
		return isLetter || isDigit
	case 'x':
		return isDigit || folded >= 'a' && folded <= 'f'
	}
	return c == 0
}
