package luau

import (
	"math"
	"strings"

	"github.com/playshard/playshard/luau/internal/pattern"
)

// patternStepsPerStep converts the matcher's steps, which are cheaper, to those of Limits.Steps.
const patternStepsPerStep = 2

// findMatch runs matcher within the steps that are left. If they run out, ChargeSteps raises the error.
func (f *Frame) findMatch(matcher *pattern.Matcher, offset int, isAnchored bool) (pattern.Capture, bool) {
	budget := min(f.vm.stepsLeft+f.vm.deferredSteps, math.MaxInt/4) * patternStepsPerStep
	matcher.Budget = budget
	match, found, err := matcher.Find(offset, isAnchored)
	f.ChargeSteps((budget-matcher.Budget)/patternStepsPerStep + 1)
	if err != nil {
		panic(f.Errorf("%v", err))
	}
	return match, found
}

func (f *Frame) convertCapture(subject string, capture pattern.Capture) Value {
	if capture.IsPosition() {
		return Integer(capture.Start + 1)
	}
	return f.newSubstring(subject, capture.Start, capture.End)
}

// getCaptures returns the captures of match, or the whole match if the pattern has none.
func (f *Frame) getCaptures(matcher *pattern.Matcher, match pattern.Capture) []Value {
	if len(matcher.Captures()) == 0 {
		return f.returnValue(f.convertCapture(matcher.Subject, match))
	}
	return f.convertCaptures(matcher, 0)
}

// convertCaptures returns the captures of the last match, after reservedCount values for the caller to set.
func (f *Frame) convertCaptures(matcher *pattern.Matcher, reservedCount int) []Value {
	results := f.reserveResults(reservedCount + len(matcher.Captures()))
	for i, capture := range matcher.Captures() {
		results[reservedCount+i] = f.convertCapture(matcher.Subject, capture)
	}
	return results
}

// initializeMatcher reads the subject and the pattern from arguments 1 and 2.
func (f *Frame) initializeMatcher(matcher *pattern.Matcher) (isAnchored bool) {
	matcher.Subject = f.CheckString(1)
	matcher.Pattern, isAnchored = strings.CutPrefix(f.CheckString(2), "^")
	return isAnchored
}

func (f *Frame) getStartOffset(subject string) int {
	return max(resolveIndex(f.OptionalInt(3, 1), subject), 1) - 1
}

func stringFind(f *Frame) []Value {
	subject, needle := f.CheckString(1), f.CheckString(2)
	offset := f.getStartOffset(subject)
	if offset > len(subject) {
		return f.returnValue(Nil)
	}
	if f.ChargeSteps(len(needle) / 16); f.Argument(4).IsTruthy() || !strings.ContainsAny(needle, "^$*+?.([%-") {
		if index := f.indexText(subject[offset:], needle); index >= 0 {
			return f.Return(Integer(offset+index+1), Integer(offset+index+len(needle)))
		}
		return f.returnValue(Nil)
	}
	var matcher pattern.Matcher
	isAnchored := f.initializeMatcher(&matcher)
	match, found := f.findMatch(&matcher, offset, isAnchored)
	if !found {
		return f.returnValue(Nil)
	}
	results := f.convertCaptures(&matcher, 2)
	results[0], results[1] = Integer(match.Start+1), Integer(match.End)
	return results
}

func stringMatch(f *Frame) []Value {
	var matcher pattern.Matcher
	isAnchored := f.initializeMatcher(&matcher)
	if match, found := f.findMatch(&matcher, f.getStartOffset(matcher.Subject), isAnchored); found {
		return f.getCaptures(&matcher, match)
	}
	return f.returnValue(Nil)
}

func stringGmatch(f *Frame) []Value {
	subject, patternText, offset := f.CheckString(1), f.CheckString(2), 0
	return f.returnValue(f.newGoClosure("", func(f *Frame) []Value {
		matcher := pattern.Matcher{Subject: subject, Pattern: patternText}
		match, found := f.findMatch(&matcher, offset, false)
		if !found {
			return nil
		}
		offset = max(match.End, match.Start+1)
		return f.getCaptures(&matcher, match)
	}, f.Argument(1), f.Argument(2)))
}

func stringGsub(f *Frame) []Value {
	var matcher pattern.Matcher
	isAnchored := f.initializeMatcher(&matcher)
	subject, replacement := matcher.Subject, f.Argument(3)
	maxCount := f.OptionalInt(4, len(subject)+1)
	if isAnchored {
		maxCount = min(maxCount, 1)
	}
	if !isConcatenable(replacement) && !replacement.isObject(TypeTable) && !replacement.isObject(TypeFunction) {
		panic(f.TypeError(3, "string/function/table"))
	}
	f.startText()
	count, copiedCount := 0, 0
	for offset := 0; count < maxCount; count++ {
		match, found := f.findMatch(&matcher, offset, isAnchored)
		if !found {
			break
		}
		f.writeText(subject[copiedCount:match.Start])
		f.writeReplacement(&matcher, match, replacement)
		copiedCount, offset = match.End, max(match.End, match.Start+1)
	}
	f.writeText(subject[copiedCount:])
	return f.Return(f.finishText(), Integer(count))
}

func (f *Frame) writeReplacement(matcher *pattern.Matcher, match pattern.Capture, replacement Value) {
	if template, isText := toText(replacement); isText {
		f.expandTemplate(matcher, match, template)
		return
	}
	var value Value
	if captures := f.getCaptures(matcher, match); replacement.isObject(TypeTable) {
		value = f.Index(replacement, captures[0])
	} else {
		value = f.callMetamethod(replacement, captures...)
	}
	switch {
	case !value.IsTruthy():
		f.writeText(matcher.Subject[match.Start:match.End])
	case isConcatenable(value):
		f.writeValue(value)
	default:
		panic(f.Errorf("invalid replacement value (a %s)", value.TypeName()))
	}
}

// expandTemplate writes template, with %0 to %9 replaced by captures.
func (f *Frame) expandTemplate(matcher *pattern.Matcher, match pattern.Capture, template string) {
	for {
		literal, rest, found := strings.Cut(template, "%")
		if f.writeText(literal); !found {
			return
		}
		f.ChargeSteps(1)
		switch captures := matcher.Captures(); {
		case strings.HasPrefix(rest, "%"):
			f.writeByte('%')
		case rest == "" || rest[0] < '0' || rest[0] > '9':
			panic(f.Errorf("invalid use of '%%' in replacement string"))
		case rest[0] == '0' || rest[0] == '1' && len(captures) == 0:
			f.writeText(matcher.Subject[match.Start:match.End])
		case int(rest[0]-'0') > len(captures):
			panic(f.Errorf("invalid capture index"))
		default:
			f.writeValue(f.convertCapture(matcher.Subject, captures[rest[0]-'1']))
		}
		template = rest[1:]
	}
}
