package datatype

import (
	"regexp"
	"time"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
)

// dateTime is Unix milliseconds. The local time zone is UTC, as on Roblox's servers.
type dateTime int64

var dateTimeClass = binding.NewClass[dateTime]("DateTime", "DateTime")

var dateTimeLibrary = library{name: "DateTime", functions: map[string]luau.GoFunction{
	"now": func(f *luau.Frame) []luau.Value { return returnTime(f, getHost(f).GetWallTime()) },
	"fromUnixTimestamp": func(f *luau.Frame) []luau.Value {
		return dateTimeClass.Return(f, dateTime(f.CheckNumber(1)*1000))
	},
	"fromUnixTimestampMillis": func(f *luau.Frame) []luau.Value { return dateTimeClass.Return(f, dateTime(f.CheckNumber(1))) },
	"fromUniversalTime":       newDateTimeFromFields,
	"fromLocalTime":           newDateTimeFromFields,
	"fromIsoDate": func(f *luau.Frame) []luau.Value {
		parsed, err := time.Parse(time.RFC3339, f.CheckString(1))
		if err != nil {
			return f.Return(luau.Nil)
		}
		return returnTime(f, parsed)
	},
}}

// dateLayouts translates the tokens of FormatUniversalTime, in the locale en-us.
var (
	dateLayouts = map[string]string{
		"YYYY": "2006", "YY": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "DD": "02", "D": "2", "dddd": "Monday", "ddd": "Mon",
		"HH": "15", "H": "15", "hh": "03", "h": "3", "mm": "04", "m": "4", "ss": "05", "s": "5", "A": "PM", "a": "pm", "SSS": ".000",
		"LTS": "3:04:05 PM", "LT": "3:04 PM", "L": "01/02/2006", "LL": "January 2, 2006", "LLL": "January 2, 2006 3:04 PM", "LLLL": "Monday, January 2, 2006 3:04 PM",
	}
	dateToken = regexp.MustCompile(`\[[^]]*]|YYYY|YY|M{1,4}|DD?|dddd?|HH?|hh?|mm?|ss?|[Aa]|SSS|LTS?|L{1,4}`)
)

func (d dateTime) toTime() time.Time { return time.UnixMilli(int64(d)).UTC() }

func returnTime(f *luau.Frame, t time.Time) []luau.Value {
	return dateTimeClass.Return(f, dateTime(t.UnixMilli()))
}

func newDateTimeFromFields(f *luau.Frame) []luau.Value {
	return returnTime(f, time.Date(f.OptionalInt(1, 1970), time.Month(f.OptionalInt(2, 1)), f.OptionalInt(3, 1),
		f.OptionalInt(4, 0), f.OptionalInt(5, 0), f.OptionalInt(6, 0), f.OptionalInt(7, 0)*int(time.Millisecond), time.UTC))
}

func getDateFields(f *luau.Frame, d dateTime) []luau.Value {
	t, fields := d.toTime(), luau.NewTable(0, 7)
	numbers := []int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond() / int(time.Millisecond)}
	for index, name := range []string{"Year", "Month", "Day", "Hour", "Minute", "Second", "Millisecond"} {
		fields.SetField(name, luau.Integer(numbers[index]))
	}
	f.ChargeMemory(400)
	return f.Return(fields.Value())
}

func formatDate(f *luau.Frame, d dateTime) []luau.Value {
	format := f.CheckString(2)
	f.ChargeSteps(10 * len(format))
	f.ChargeMemory(20 * len(format))
	return f.Return(luau.String(dateToken.ReplaceAllStringFunc(format, func(token string) string {
		if token[0] == '[' {
			return token[1 : len(token)-1]
		}
		text := d.toTime().Format(dateLayouts[token])
		if token == "SSS" || token == "H" && text[0] == '0' {
			return text[1:]
		}
		return text
	})))
}

func init() {
	dateTimeClass.Define(binding.Members[dateTime]{
		Properties: map[string]binding.Property[dateTime]{
			"UnixTimestamp":       func(_ *luau.Frame, d dateTime) luau.Value { return luau.Number(float64(d.toTime().Unix())) },
			"UnixTimestampMillis": func(_ *luau.Frame, d dateTime) luau.Value { return luau.Number(float64(d)) },
		},
		Methods: map[string]binding.Method[dateTime]{
			"ToUniversalTime": getDateFields, "ToLocalTime": getDateFields, "FormatUniversalTime": formatDate, "FormatLocalTime": formatDate,
			"ToIsoDate": func(f *luau.Frame, d dateTime) []luau.Value {
				return f.Return(luau.String(d.toTime().Format(time.RFC3339)))
			},
		},
		Metamethods: map[string]luau.GoFunction{
			"__eq":       newEquality(dateTimeClass),
			"__tostring": func(f *luau.Frame) []luau.Value { return returnJoined(f, "", float64(dateTimeClass.Check(f, 1))) },
		},
	})
}
