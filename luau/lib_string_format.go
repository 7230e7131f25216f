package luau

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// formatSpecifier is a conversion of string.format, as in C's printf.
type formatSpecifier struct {
	flags     string
	width     int
	precision int // -1 if there is none.
	verb      byte
}

func stringFormat(f *Frame) []Value {
	format := f.CheckString(1)
	f.startText()
	for position := 1; ; {
		literal, rest, found := strings.Cut(format, "%")
		if f.writeText(literal); !found {
			return f.returnText()
		}
		f.ChargeSteps(4)
		if format, found = strings.CutPrefix(rest, "%"); found {
			f.writeByte('%')
			continue
		}
		position++
		value := f.CheckAny(position)
		if format, found = strings.CutPrefix(rest, "*"); found {
			f.writeText(f.ToString(value))
			continue
		}
		var specifier formatSpecifier
		specifier, format = f.parseSpecifier(rest)
		f.writeFormatted(specifier, position)
	}
}

// parseSpecifier parses the text after '%'.
func (f *Frame) parseSpecifier(text string) (specifier formatSpecifier, rest string) {
	rest = strings.TrimLeft(text, "-+ #0")
	if specifier.flags = text[:len(text)-len(rest)]; len(specifier.flags) > 5 {
		panic(f.Errorf("invalid format (repeated flags)"))
	}
	readNumber := func() (n int) {
		for count := 0; rest != "" && rest[0] >= '0' && rest[0] <= '9'; count++ {
			if count == 2 {
				panic(f.Errorf("invalid format (width or precision too long)"))
			}
			n, rest = n*10+int(rest[0]-'0'), rest[1:]
		}
		return n
	}
	specifier.width, specifier.precision = readNumber(), -1
	if strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		specifier.precision = readNumber()
	}
	if rest == "" {
		panic(f.Errorf("invalid option '%%' to 'format'"))
	}
	specifier.verb = rest[0]
	return specifier, rest[1:]
}

func (s formatSpecifier) hasFlag(flag byte) bool { return strings.IndexByte(s.flags, flag) >= 0 }

func (f *Frame) writeFormatted(s formatSpecifier, position int) {
	switch s.verb {
	case 'd', 'i', 'u', 'o', 'x', 'X':
		f.writeInteger(s, f.CheckNumber(position))
	case 'e', 'E', 'f', 'g', 'G':
		f.writeFloat(s, f.CheckNumber(position))
	case 'c':
		f.writePadded(s, "", singleBytes[byte(f.CheckInt(position))].text(), false)
	case 's':
		text := f.CheckString(position)
		if s.precision >= 0 {
			text = text[:min(len(text), s.precision)]
		}
		f.writePadded(s, "", text, false)
	case 'q':
		f.writeQuoted(f.CheckString(position))
	case '*':
		panic(f.Errorf("'%%*' does not take a form"))
	default:
		panic(f.Errorf("invalid option '%%%c' to 'format'", s.verb))
	}
}

// writePadded writes prefix and text in s.width bytes. If allowZeros, the flag 0 pads between them.
func (f *Frame) writePadded(s formatSpecifier, prefix, text string, allowZeros bool) {
	paddingCount := s.width - len(prefix) - len(text)
	if paddingCount <= 0 {
		f.writeText(prefix)
		f.writeText(text)
		return
	}
	before, between, after := strings.Repeat(" ", paddingCount), "", ""
	if s.hasFlag('-') {
		before, after = "", before
	} else if allowZeros && s.hasFlag('0') {
		before, between = "", strings.Repeat("0", paddingCount)
	}
	for _, part := range [...]string{before, prefix, between, text, after} {
		f.writeText(part)
	}
}

func (s formatSpecifier) getSign(isNegative bool) string {
	switch {
	case isNegative:
		return "-"
	case s.hasFlag('+'):
		return "+"
	case s.hasFlag(' '):
		return " "
	}
	return ""
}

func (f *Frame) writeInteger(s formatSpecifier, n float64) {
	magnitude, base, prefix := uint64(toInt64(n)), 10, ""
	switch {
	case s.verb == 'd' || s.verb == 'i':
		if prefix = s.getSign(toInt64(n) < 0); prefix == "-" {
			magnitude = -magnitude
		}
	case n >= 1<<64:
		magnitude = math.MaxUint64
	case n >= 1<<63:
		magnitude = uint64(n)
	}
	switch s.verb {
	case 'o':
		base = 8
	case 'x', 'X':
		if base = 16; s.hasFlag('#') && magnitude != 0 {
			prefix = "0" + string(s.verb)
		}
	}
	digits := strconv.FormatUint(magnitude, base)
	if s.precision == 0 && magnitude == 0 {
		digits = ""
	}
	if s.precision > len(digits) {
		digits = strings.Repeat("0", s.precision-len(digits)) + digits
	}
	if s.verb == 'X' {
		digits = strings.ToUpper(digits)
	} else if s.verb == 'o' && s.hasFlag('#') && !strings.HasPrefix(digits, "0") {
		prefix = "0"
	}
	f.writePadded(s, prefix, digits, s.precision < 0)
}

func (f *Frame) writeFloat(s formatSpecifier, n float64) {
	if s.precision < 0 {
		s.precision = 6
	}
	f.ChargeSteps(s.precision)
	sign, allowZeros := s.getSign(math.Signbit(n) && !math.IsNaN(n)), isFinite(n)
	var digits string
	switch {
	case !isFinite(n):
		if digits = formatNumber(math.Abs(n)); s.verb == 'E' || s.verb == 'G' {
			digits = strings.ToUpper(digits)
		}
	case s.hasFlag('#'):
		digits = fmt.Sprintf("%#.*"+string(s.verb), s.precision, math.Abs(n))
	default:
		digits = strconv.FormatFloat(math.Abs(n), s.verb, s.precision, 64)
	}
	f.writePadded(s, sign, digits, allowZeros)
}

var quoteEscapes = [256]string{'"': `\"`, '\\': `\\`, '\n': "\\\n", '\r': `\r`, 0: `\000`}

func (f *Frame) writeQuoted(text string) {
	f.ChargeSteps(len(text) / 4)
	f.writeByte('"')
	for i := range len(text) {
		if escape := quoteEscapes[text[i]]; escape != "" {
			f.writeText(escape)
		} else {
			f.writeByte(text[i])
		}
	}
	f.writeByte('"')
}
