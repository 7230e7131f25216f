package cli

import (
	"fmt"
	"strings"
	"unicode"
)

// escapeControlChars replaces what a terminal would act on with \u escapes. Compact JSON keeps its meaning,
// because it can hold such characters only inside strings.
func escapeControlChars(text string) string {
	var b strings.Builder
	for _, r := range text {
		if !unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			b.WriteRune(r)
			continue
		}
		fmt.Fprintf(&b, `\u%04x`, r)
	}
	return b.String()
}
