// Package jsonvalue converts between Luau values and JSON text, as Roblox's engine does.
package jsonvalue

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"sync"

	"github.com/playshard/playshard/luau"
)

// These bound an encoding. A table that contains itself exceeds maxDepth.
const (
	maxDepth     = 1000
	maxTextBytes = 64 << 20
)

// Mode says what Encode does with a value that JSON cannot represent.
type Mode bool

const (
	// Strict fails, as the stores do.
	Strict Mode = true
	// Lenient writes null, and omits the other keys of an array, as HttpService does.
	Lenient Mode = false
)

type encoder struct {
	frame *luau.Frame
	mode  Mode
	text  []byte
}

// Encode returns value as compact JSON. An empty table is an array, and the number keys of a dictionary become strings.
func Encode(f *luau.Frame, value luau.Value, mode Mode) (string, error) {
	e := encoder{frame: f, mode: mode, text: make([]byte, 0, 128)}
	err := e.appendValue(value, 0)
	f.ChargeMemory(len(e.text))
	return string(e.text), err
}

func (e *encoder) appendValue(value luau.Value, depth int) (err error) {
	if e.frame.ChargeSteps(2); len(e.text) > maxTextBytes {
		return fmt.Errorf("the JSON text exceeds %d MiB", maxTextBytes>>20)
	}
	number, isNumber := value.AsNumber()
	switch valueType := value.Type(); {
	case isNumber && number == math.Trunc(number) && math.Abs(number) < 1<<63:
		e.text = strconv.AppendInt(e.text, int64(number), 10)
	case isNumber && !math.IsNaN(number) && !math.IsInf(number, 0):
		e.text = strconv.AppendFloat(e.text, number, 'g', -1, 64)
	case valueType == luau.TypeBoolean:
		e.text = strconv.AppendBool(e.text, value.IsTruthy())
	case valueType == luau.TypeString:
		if e.text, err = jsontext.AppendQuote(e.text, value.String()); err != nil {
			return errors.New("a string is not valid UTF-8")
		}
	case valueType == luau.TypeBuffer:
		e.text = append(base64.StdEncoding.AppendEncode(append(e.text, `{"m":null,"t":"buffer","base64":"`...), value.AsBuffer().Bytes), `"}`...)
	case valueType == luau.TypeTable && depth == maxDepth:
		return fmt.Errorf("a table contains itself, or is nested more than %d deep", maxDepth)
	case valueType == luau.TypeTable:
		return e.appendTable(value.AsTable(), depth+1)
	case valueType == luau.TypeNil || e.mode == Lenient:
		e.text = append(e.text, "null"...)
	case isNumber:
		return fmt.Errorf("the number %s has no JSON form", value)
	default:
		return fmt.Errorf("a value of type %s has no JSON form", value.TypeName())
	}
	return nil
}

func (e *encoder) appendTable(table *luau.Table, depth int) error {
	keyCount := 0
	for range table.All() {
		keyCount++
	}
	e.frame.ChargeSteps(keyCount)
	if keyCount > 0 && table.Get(luau.Integer(1)).IsNil() {
		return e.appendObject(table, depth)
	}
	e.text = append(e.text, '[')
	length := 0
	for ; !table.Get(luau.Integer(length + 1)).IsNil(); length++ {
		if length > 0 {
			e.text = append(e.text, ',')
		}
		if err := e.appendValue(table.Get(luau.Integer(length+1)), depth); err != nil {
			return err
		}
	}
	if e.text = append(e.text, ']'); length < keyCount && e.mode == Strict {
		return fmt.Errorf("an array of %d elements also has %d other keys", length, keyCount-length)
	}
	return nil
}

func (e *encoder) appendObject(table *luau.Table, depth int) error {
	separator := byte('{')
	for key, value := range table.All() {
		if key.Type() != luau.TypeString && key.Type() != luau.TypeNumber {
			return fmt.Errorf("a table has a key of type %s", key.TypeName())
		}
		e.text, separator = append(e.text, separator), ','
		if err := e.appendValue(luau.String(key.String()), depth); err != nil {
			return err
		}
		e.text = append(e.text, ':')
		if err := e.appendValue(value, depth); err != nil {
			return err
		}
	}
	e.text = append(e.text, '}')
	return nil
}

type decoder struct {
	jsontext.Decoder
	input bytes.Buffer
}

var decoderPool = sync.Pool{New: func() any { return new(decoder) }}

// Decode returns the value of JSON text. It shares no memory with text.
func Decode(f *luau.Frame, text string) (luau.Value, error) {
	d := decoderPool.Get().(*decoder)
	defer decoderPool.Put(d)
	d.input.Reset()
	d.input.WriteString(text)
	d.Reset(&d.input, jsontext.AllowDuplicateNames(true))
	f.ChargeMemory(len(text))
	value, err := d.readValue(f)
	if err != nil {
		return luau.Nil, err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return luau.Nil, errors.New("there is text after the value")
	}
	return value, nil
}

func (d *decoder) readValue(f *luau.Frame) (luau.Value, error) {
	const tableBytes, elementBytes = 96, 40
	token, err := d.ReadToken()
	if err != nil {
		return luau.Nil, err
	}
	kind := token.Kind()
	switch kind {
	case 'n':
		return luau.Nil, nil
	case 't', 'f':
		return luau.Boolean(token.Bool()), nil
	case '"':
		return luau.String(token.String()), nil
	case '0':
		number, _ := token.Float() // A number that is out of range becomes an infinity.
		return luau.Number(number), nil
	}
	f.ChargeMemory(tableBytes)
	table := luau.NewTable(0, 0)
	for index := 1; d.PeekKind() != ']' && d.PeekKind() != '}'; index++ {
		key := luau.Integer(index)
		if kind == '{' {
			if key, err = d.readValue(f); err != nil {
				return luau.Nil, err
			}
		}
		element, err := d.readValue(f)
		if err != nil {
			return luau.Nil, err
		}
		f.ChargeMemory(elementBytes)
		table.Set(key, element)
	}
	_, err = d.ReadToken()
	return restoreBuffer(table), err
}

// restoreBuffer returns the buffer that table is the JSON form of, or else table.
func restoreBuffer(table *luau.Table) luau.Value {
	if tag, _ := table.GetField("t").AsString(); tag == "buffer" {
		text, isText := table.GetField("base64").AsString()
		if content, err := base64.StdEncoding.DecodeString(text); isText && err == nil {
			return (&luau.Buffer{Bytes: content}).Value()
		}
	}
	return table.Value()
}
