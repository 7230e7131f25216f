package cli

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// output prints a command's result as text or as JSON. All output passes through escapeControlChars.
type output struct {
	out, stderr io.Writer
	json        bool
}

func (o *output) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
}

func (o *output) bindStreams(cmd *cobra.Command) {
	o.out, o.stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
}

// object is a JSON object.
type object = map[string]any

// printLine prints result as JSON, or else one line of text.
func (o *output) printLine(result any, format string, args ...any) error {
	return o.printTables(result, [][]string{{fmt.Sprintf(format, args...)}})
}

// printTables prints result as JSON, or else the tables, with an empty line between them.
func (o *output) printTables(result any, tables ...[][]string) error {
	if o.json {
		text, err := marshalCompactJSON(result)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(o.out, escapeControlChars(string(text)))
		return err
	}
	w := tabwriter.NewWriter(o.out, 0, 0, 2, ' ', 0)
	for i, rows := range tables {
		if i > 0 {
			fmt.Fprintln(w)
		}
		for _, row := range rows {
			cells := make([]string, len(row))
			for j, cell := range row {
				cells[j] = escapeControlChars(cell)
			}
			fmt.Fprintln(w, strings.Join(cells, "\t"))
		}
	}
	return w.Flush()
}

// printNote prints a message to standard error. It prints nothing with --json.
func (o *output) printNote(format string, args ...any) {
	if !o.json {
		fmt.Fprintln(o.stderr, escapeControlChars(fmt.Sprintf(format, args...)))
	}
}

func marshalCompactJSON(v any) (jsontext.Value, error) {
	return json.Marshal(v, pb.MarshalOptions)
}

// convertMessage returns a message's fields, with empty ones. Unlike protojson, it keeps numbers numbers.
func convertMessage(m proto.Message) object {
	message, result := m.ProtoReflect(), object{}
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		switch value := message.Get(field); {
		case field.IsList():
			list := make([]any, value.List().Len())
			for j := range list {
				list[j] = convertFieldValue(field, value.List().Get(j))
			}
			result[field.JSONName()] = list
		case message.Has(field) || !field.HasPresence() || field.Message() != nil:
			result[field.JSONName()] = convertFieldValue(field, value)
		}
	}
	return result
}

func convertFieldValue(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch {
	case field.Message() != nil:
		return convertMessage(value.Message().Interface())
	case field.Enum() != nil && field.Enum().Values().ByNumber(value.Enum()) != nil:
		return field.Enum().Values().ByNumber(value.Enum()).Name()
	default:
		return value.Interface()
	}
}

// formatTime returns a time in UTC, or "-" for 0.
func formatTime(unixMs int64) string {
	if unixMs == 0 {
		return "-"
	}
	return time.UnixMilli(unixMs).UTC().Format(time.RFC3339)
}

// formatPartitions returns sorted partitions as ranges, such as "0-21,40".
func formatPartitions(partitions []uint32) string {
	var runs []string
	for len(partitions) > 0 {
		n := 1
		for n < len(partitions) && partitions[n] == partitions[n-1]+1 {
			n++
		}
		run := fmt.Sprint(partitions[0])
		if n > 1 {
			run += fmt.Sprint("-", partitions[n-1])
		}
		runs, partitions = append(runs, run), partitions[n:]
	}
	return formatList(runs, "-")
}

func formatList(words []string, placeholder string) string {
	if len(words) == 0 {
		return placeholder
	}
	return strings.Join(words, ",")
}
