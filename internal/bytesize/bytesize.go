// Package bytesize parses the sizes that users give in flags, variables and files.
package bytesize

import (
	"errors"
	"regexp"
	"strconv"

	"github.com/dustin/go-humanize"
)

// ErrSyntax is the error for any text that is not a size. It leaves out the text, which may be a
// misplaced secret.
var ErrSyntax = errors.New("give a whole number of bytes, or a size such as 512MB, 1.5GB or 2GiB")

// withUnit excludes commas and fractions of a byte, which humanize drops: it reads 1,5GB as 15GB.
var withUnit = regexp.MustCompile(`^\d+(\.\d+)? *(?i:[kmgtp]i?b?)$|^\d+ *[bB]$`)

// Parse returns the bytes in a size. KB, MB, GB, TB and PB are powers of 1,000, and KiB to PiB are
// powers of 1,024. The final B is optional, and letter case is ignored. The caller checks the range.
func Parse[T int | int64](text string) (T, error) {
	if byteCount, err := strconv.ParseInt(text, 10, 64); err == nil {
		return T(byteCount), nil
	}
	if !withUnit.MatchString(text) {
		return 0, ErrSyntax
	}
	byteCount, err := humanize.ParseBigBytes(text) // ParseBytes rounds 8.2MB down to 8,199,999.
	if err != nil || !byteCount.IsInt64() {
		return 0, ErrSyntax
	}
	return T(byteCount.Int64()), nil
}
