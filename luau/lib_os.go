package luau

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// The local time zone is UTC, so a script's output does not depend on the machine.

func newOSLibrary() *Table {
	return newLibrary(map[string]GoFunction{
		"clock": func(f *Frame) []Value { return f.returnNumber(f.vm.options.Now().Sub(f.vm.startTime).Seconds()) },
		"date":  osDate,
		"difftime": func(f *Frame) []Value {
			return f.returnNumber(math.Trunc(f.CheckNumber(1)) - math.Trunc(f.OptionalNumber(2, 0)))
		},
		"time": osTime,
	}, nil)
}

const (
	dateSteps = 20
	// maxUnixSeconds is about the year 2^31, where C's date functions end.
	maxUnixSeconds = 6e16
)

func osTime(f *Frame) []Value {
	if f.Argument(1).IsNil() {
		return f.returnNumber(float64(f.vm.options.Now().Unix()))
	}
	fields := f.CheckType(1, TypeTable)
	f.ChargeSteps(dateSteps)
	const required = -1
	getField := func(name string, defaultValue int) int {
		if n, ok := f.toNumber(f.Index(fields, String(name))); ok {
			return toInt(n)
		}
		if defaultValue == required {
			panic(f.Errorf("field '%s' missing in date table", name))
		}
		return defaultValue
	}
	second, minute, hour := getField("sec", 0), getField("min", 0), getField("hour", 12)
	day, month, year := getField("day", required), getField("month", required), getField("year", required)
	seconds := time.Date(year, time.Month(month), day, hour, minute, second, 0, time.UTC).Unix()
	if seconds < 0 {
		return f.returnValue(Nil)
	}
	return f.returnNumber(float64(seconds))
}

func osDate(f *Frame) []Value {
	format, isUTC := strings.CutPrefix(f.OptionalString(1, "%c"), "!")
	seconds := toInt64(f.OptionalNumber(2, float64(f.vm.options.Now().Unix())))
	if seconds < 0 && !isUTC || seconds < -maxUnixSeconds || seconds > maxUnixSeconds {
		return f.returnValue(Nil)
	}
	date := time.Unix(seconds, 0).UTC()
	if format == "*t" {
		return f.returnValue(f.newDateTable(date).Value())
	}
	f.startText()
	for {
		literal, rest, found := strings.Cut(format, "%")
		if f.writeText(literal); !found {
			return f.returnText()
		}
		if rest == "" {
			rest = "%"
		}
		f.ChargeSteps(dateSteps)
		text := formatDateField(date, rest[0])
		f.requireArgument(text != "", 1, "invalid conversion specifier")
		f.writeText(text)
		format = rest[1:]
	}
}

func (f *Frame) newDateTable(date time.Time) *Table {
	table := f.newTable(0, 9)
	table.SetField("year", Integer(date.Year()))
	table.SetField("month", Integer(int(date.Month())))
	table.SetField("day", Integer(date.Day()))
	table.SetField("hour", Integer(date.Hour()))
	table.SetField("min", Integer(date.Minute()))
	table.SetField("sec", Integer(date.Second()))
	table.SetField("wday", Integer(int(date.Weekday())+1))
	table.SetField("yday", Integer(date.YearDay()))
	table.SetField("isdst", Boolean(false))
	return table
}

// dateLayouts maps specifiers of C's strftime to layouts of package time.
var dateLayouts = map[byte]string{
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'B': "January", 'c': time.ANSIC, 'd': "02", 'H': "15", 'I': "03", 'j': "002", 'm': "01",
	'M': "04", 'p': "PM", 'S': "05", 'x': "01/02/06", 'X': time.TimeOnly, 'y': "06", 'Y': "2006", 'z': "-0700", 'Z': "MST", '%': "%",
}

// formatDateField returns "" for an invalid specifier.
func formatDateField(date time.Time, specifier byte) string {
	weekday := int(date.Weekday())
	switch specifier {
	case 'w':
		return fmt.Sprint(weekday)
	case 'U':
		return fmt.Sprintf("%02d", (date.YearDay()+6-weekday)/7)
	case 'W':
		return fmt.Sprintf("%02d", (date.YearDay()+6-(weekday+6)%7)/7)
	}
	return date.Format(dateLayouts[specifier])
}
