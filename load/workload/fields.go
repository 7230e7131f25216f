package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/playshard/playshard/internal/bytesize"
	"github.com/playshard/playshard/internal/yamlfile"
)

const (
	maxTextChars   = 128
	maxErrorsShown = 10
)

// errorList gathers what is wrong with a file, so that one reading reports it all.
type errorList struct {
	path    string
	entries []lineError
}

type lineError struct {
	line  int
	cause string
}

func (l *errorList) add(line int, format string, args ...any) {
	l.entries = append(l.entries, lineError{line, fmt.Sprintf(format, args...)})
}

func (l *errorList) join() error {
	slices.SortStableFunc(l.entries, func(a, b lineError) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, entry := range l.entries[:min(len(l.entries), maxErrorsShown)] {
		errs = append(errs, fmt.Errorf("%s: line %d: %s", l.path, entry.line, entry.cause))
	}
	return errors.Join(errs...)
}

// fields is a YAML mapping. A getter returns its fallback for a field that is absent or wrong.
type fields struct {
	errs    *errorList
	node    *yaml.Node
	subject string
	values  map[string]yaml.Node // Nil if the node is no mapping.
}

func (l *errorList) parseFields(node *yaml.Node, subject string, known ...string) fields {
	f := fields{errs: l, node: yamlfile.ResolveAlias(node), subject: subject}
	if f.node.Kind != yaml.MappingNode {
		l.add(node.Line, "%s must be lines of `field: value`, with the fields %s", subject, strings.Join(known, ", "))
		return f
	}
	if err := f.node.Decode(&f.values); err != nil {
		line, cause := describeDecodeError(node, err)
		l.add(line, "%s", cause)
		f.values = nil
	}
	for _, name := range slices.Sorted(maps.Keys(f.values)) {
		if !slices.Contains(known, name) {
			l.add(f.getLine(name), "unknown field %q; %s has %s", name, subject, strings.Join(known, ", "))
		}
	}
	return f
}

func describeDecodeError(node *yaml.Node, err error) (line int, cause string) {
	if loadError, ok := errors.AsType[*yaml.LoadError](err); ok {
		return loadError.Mark.Line, loadError.Message
	}
	return node.Line, err.Error()
}

func (f fields) getLine(name string) int {
	for pair := range slices.Chunk(f.node.Content, 2) {
		if pair[0].Value == name {
			return pair[0].Line
		}
	}
	return cmp.Or(f.values[name].Line, f.node.Line) // It was merged in, or is absent.
}

func (f fields) addError(name, format string, args ...any) {
	f.errs.add(f.getLine(name), "%s %s", name, fmt.Sprintf(format, args...))
}

func (f fields) require(names ...string) {
	for _, name := range names {
		if _, ok := f.values[name]; !ok && f.values != nil {
			f.errs.add(f.node.Line, "%s needs the field %s", f.subject, name)
		}
	}
}

func (f fields) allowOnlyIf(used bool, when string, names ...string) {
	for _, name := range names {
		if _, ok := f.values[name]; ok && !used {
			f.addError(name, "has no effect %s", when)
		}
	}
}

// getScalar returns a field as it was typed, so that YAML's guesses (010 is 8, no is false) do not apply.
func (f fields) getScalar(name string) (string, bool) {
	value, ok := f.values[name]
	if !ok {
		return "", false
	}
	switch node := yamlfile.ResolveAlias(&value); {
	case node.Kind != yaml.ScalarNode:
		f.addError(name, `must be one value; put quotes round text that starts with "{" or "["`)
	case strings.TrimSpace(node.Value) == "":
		f.addError(name, "has no value")
	default:
		return node.Value, true
	}
	return "", false
}

func (f fields) getText(name, fallback string) string {
	text, ok := f.getScalar(name)
	switch {
	case !ok:
	case strings.ContainsFunc(text, unicode.IsControl):
		f.addError(name, "is %q; it must have no control characters", text)
	case utf8.RuneCountInString(text) > maxTextChars:
		f.addError(name, "has more than %d characters", maxTextChars)
	default:
		return text
	}
	return fallback
}

func (f fields) getPattern(name string) string {
	text := f.getText(name, "")
	for _, placeholder := range placeholderSyntax.FindAllString(text, -1) {
		if !slices.Contains(placeholders, placeholder) {
			f.addError(name, "holds %q; a pattern may hold {player}, {server}, {key} and {shard}", placeholder)
		}
	}
	return text
}

func (f fields) getInt(name string, fallback, minimum, maximum int) int {
	form := fmt.Sprintf("a whole number from %d to %d, in plain digits", minimum, maximum)
	return parseField(f, name, strconv.Atoi, form, fallback, minimum, maximum)
}

func (f fields) getSize(name string, fallback, minimum, maximum int) int {
	form := fmt.Sprintf("a size from %d to %d bytes, written like 300 or 30KB", minimum, maximum)
	return parseField(f, name, bytesize.Parse[int], form, fallback, minimum, maximum)
}

func (f fields) getNumber(name string, fallback, minimum, maximum float64) float64 {
	form := fmt.Sprintf("a number from %g to %.0f, written like 2 or 0.5", minimum, maximum)
	if minimum > 0 {
		form = fmt.Sprintf("a number above 0 and up to %.0f, written like 2 or 0.5", maximum)
	}
	parse := func(text string) (float64, error) { return strconv.ParseFloat(text, 64) }
	return parseField(f, name, parse, form, fallback, minimum, maximum)
}

func (f fields) getDuration(name string, fallback, minimum, maximum time.Duration) time.Duration {
	form := fmt.Sprintf("a time from %s to %s, written like 90s, 10m, 2h or 7d", formatDuration(minimum), formatDuration(maximum))
	return parseField(f, name, parseDuration, form, fallback, minimum, maximum)
}

func (f fields) getChoice[T ~string](name string, fallback T, choices ...T) T {
	text, ok := f.getScalar(name)
	if !ok {
		return fallback
	}
	if choice := T(strings.ToLower(text)); slices.Contains(choices, choice) {
		return choice
	}
	f.addError(name, "is %q; it must be one of %v", text, choices)
	return fallback
}

func (f fields) has(name string) bool {
	_, ok := f.values[name]
	return ok
}

func (f fields) isNone(name string) bool {
	value := f.values[name]
	return strings.EqualFold(yamlfile.ResolveAlias(&value).Value, "none")
}

func parseField[T cmp.Ordered](f fields, name string, parse func(string) (T, error), form string, fallback, minimum, maximum T) T {
	text, ok := f.getScalar(name)
	if !ok {
		return fallback
	}
	if value, err := parse(text); err == nil && value >= minimum && value <= maximum {
		return value
	}
	f.addError(name, "is %q; it must be %s", text, form)
	return fallback
}

func (f fields) getList(name string, maximum int) []*yaml.Node {
	value, ok := f.values[name]
	if !ok {
		return nil
	}
	node := yamlfile.ResolveAlias(&value)
	if node.Kind != yaml.SequenceNode || len(node.Content) == 0 || len(node.Content) > maximum {
		f.addError(name, `must be a list of 1 to %d entries, each starting with "- "`, maximum)
		return nil
	}
	return node.Content
}
