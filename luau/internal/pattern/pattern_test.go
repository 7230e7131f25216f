package pattern

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBacktrackingStopsAtBudget(t *testing.T) {
	m := Matcher{Subject: strings.Repeat("a", 50), Pattern: strings.Repeat("a*", 50) + "b", Budget: 10_000}
	_, _, err := m.Find(0, false)
	require.ErrorIs(t, err, ErrBudgetExceeded)
	require.InDelta(t, 0, m.Budget, 10)
}

// FuzzFind checks that a search agrees with anchored attempts at each offset, and that captures lie inside the match.
func FuzzFind(f *testing.F) {
	for _, seed := range [][2]string{
		{"key = value", "(%w+)%s*=%s*(%w+)$"}, {"f(a(b))", "%b()"}, {"THE quick", "%f[%l]%a-()"}, {"abab", "(a.)%1"}, {"]-^", "[]^-]+[^%]]?"},
		{"a 12", "%d"}, {"a", "[a"}, {"a", "[%"}, {"a", "%"}, {"a", "(()"}, {"a", "a)"}, {"a", "%f"}, {"a", "%b("}, {"a", "()%1%2"}, {"", ""},
		{strings.Repeat("a", 30), strings.Repeat("a?", 30) + strings.Repeat("a", 30)},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, subject, pattern string) {
		const budget = 100_000
		m := Matcher{Subject: subject, Pattern: pattern, Budget: budget}
		match, found, err := m.Find(0, false)
		if err != nil {
			return
		}
		lastOffset := len(subject)
		if found {
			lastOffset = match.Start
			require.True(t, match.Start <= match.End && match.End <= len(subject), match)
			for _, c := range m.Captures() {
				require.True(t, c.Start >= match.Start && (c.IsPosition() || c.Start <= c.End && c.End <= match.End), c)
			}
		}
		for offset := range lastOffset + 1 {
			anchored := Matcher{Subject: subject, Pattern: pattern, Budget: 2 * budget}
			_, foundHere, err := anchored.Find(offset, true)
			require.NoError(t, err)
			require.Equal(t, found && offset == lastOffset, foundHere, "offset %d", offset)
		}
	})
}
