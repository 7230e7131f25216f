package luau

import (
	"iter"
	"strings"
)

const maxPackedIntegerBytes = 16

type packKind uint8

const (
	packNothing packKind = iota // An option that only changes the byte order or the alignment.
	packPadding
	packSigned
	packUnsigned
	packFloat
	packFixedString
	packPrefixedString
	packTerminatedString
)

// packItem is an item of the format of string.pack.
type packItem struct {
	kind        packKind
	size        int // In bytes. For packPrefixedString, the size of the length.
	alignment   int
	isBigEndian bool
}

// getPadding returns the number of bytes that align item when it would start at offset.
func (item packItem) getPadding(offset int) int { return -offset & (item.alignment - 1) }

var fixedPackItems = map[byte]packItem{
	'b': {kind: packSigned, size: 1}, 'B': {kind: packUnsigned, size: 1},
	'h': {kind: packSigned, size: 2}, 'H': {kind: packUnsigned, size: 2},
	'l': {kind: packSigned, size: 8}, 'L': {kind: packUnsigned, size: 8},
	'j': {kind: packSigned, size: 4}, 'J': {kind: packUnsigned, size: 4}, 'T': {kind: packUnsigned, size: 4},
	'f': {kind: packFloat, size: 4}, 'd': {kind: packFloat, size: 8}, 'n': {kind: packFloat, size: 8},
	'z': {kind: packTerminatedString}, 'x': {kind: packPadding, size: 1}, ' ': {},
}

type packParser struct {
	frame        *Frame
	format       string // What is left to parse.
	maxAlignment int
	isBigEndian  bool
}

// parsePackFormat iterates over the items of the format in argument 1.
func (f *Frame) parsePackFormat() iter.Seq[packItem] {
	return func(yield func(packItem) bool) {
		p := &packParser{frame: f, format: f.CheckString(1), maxAlignment: 1}
		f.ChargeSteps(len(p.format))
		for p.format != "" && p.format[0] != 0 {
			if !yield(p.parseAlignedItem()) {
				return
			}
		}
	}
}

func (p *packParser) parseAlignedItem() packItem {
	var item packItem
	if rest, isAlignment := strings.CutPrefix(p.format, "X"); isAlignment {
		p.format = rest
		p.frame.requireArgument(rest != "" && rest[0] != 'X', 1, "invalid next option for option 'X'")
		next := p.parseItem()
		p.frame.requireArgument(next.size > 0 && next.kind != packFixedString, 1, "invalid next option for option 'X'")
		item.alignment = next.size
	} else if item = p.parseItem(); item.kind != packFixedString {
		item.alignment = item.size
	}
	item.alignment, item.isBigEndian = max(1, min(item.alignment, p.maxAlignment)), p.isBigEndian
	p.frame.requireArgument(item.alignment&(item.alignment-1) == 0, 1, "format asks for alignment not power of 2")
	return item
}

func (p *packParser) parseItem() packItem {
	option := p.format[0]
	p.format = p.format[1:]
	switch option {
	case '<', '=', '>':
		p.isBigEndian = option == '>'
	case '!':
		p.maxAlignment = p.parseIntegerSize(8)
	case 'i':
		return packItem{kind: packSigned, size: p.parseIntegerSize(4)}
	case 'I':
		return packItem{kind: packUnsigned, size: p.parseIntegerSize(4)}
	case 's':
		return packItem{kind: packPrefixedString, size: p.parseIntegerSize(4)}
	case 'c':
		size := p.parseSize(-1)
		if size < 0 {
			panic(p.frame.Errorf("missing size for format option 'c'"))
		}
		return packItem{kind: packFixedString, size: size}
	default:
		item, found := fixedPackItems[option]
		if !found {
			panic(p.frame.Errorf("invalid format option '%c'", option))
		}
		return item
	}
	return packItem{}
}

func (p *packParser) parseSize(defaultSize int) int {
	size, hasDigits := 0, false
	for ; p.format != "" && p.format[0] >= '0' && p.format[0] <= '9'; p.format = p.format[1:] {
		if size, hasDigits = size*10+int(p.format[0]-'0'), true; size > maxAllocationBytes {
			panic(p.frame.Errorf("size specifier is too large"))
		}
	}
	if !hasDigits {
		return defaultSize
	}
	return size
}

func (p *packParser) parseIntegerSize(defaultSize int) int {
	size := p.parseSize(defaultSize)
	if size < 1 || size > maxPackedIntegerBytes {
		panic(p.frame.Errorf("integral size (%d) out of limits [1,%d]", size, maxPackedIntegerBytes))
	}
	return size
}
