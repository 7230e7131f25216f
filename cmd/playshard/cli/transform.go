package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/proto/wire"
)

const transformHelp = `COMMAND gets the value's JSON on standard input, or null if the key is absent, and prints the
new value. If it prints nothing or null, the item stays as it is. If another client writes the key first,
COMMAND runs again.`

// runTransform runs the COMMAND of an update.
func (d *dataCall) runTransform(ctx context.Context, old json.RawMessage) (json.RawMessage, error) {
	if old == nil {
		old = json.RawMessage("null")
	}
	var printed cappedBuffer
	program := exec.CommandContext(ctx, d.args[2], d.args[3:]...)
	program.Stdin, program.Stdout, program.Stderr = bytes.NewReader(append(old, '\n')), &printed, d.stderr
	err := program.Run()
	if len(printed.text) > wire.MaxRequestBytes {
		return nil, fmt.Errorf("%s printed more than %d bytes, the limit for a request", d.args[2], wire.MaxRequestBytes)
	}
	if err != nil {
		return nil, err
	}
	value := bytes.TrimSpace(printed.text)
	if len(value) == 0 {
		return nil, client.ErrCancel
	}
	return value, nil
}

type cappedBuffer struct{ text []byte }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.text) > wire.MaxRequestBytes {
		return 0, errors.New("too much output")
	}
	b.text = append(b.text, p...)
	return len(p), nil
}

func (d *dataCall) printUpdateResult(value json.RawMessage, written bool, err error) error {
	if err != nil {
		return err
	}
	if !written {
		return d.printWithUnits(object{"written": false}, "Left %q as it was.", d.args[1])
	}
	compact, err := marshalCompactJSON(value)
	if err != nil {
		return err
	}
	return d.printWithUnits(object{"written": true, "value": compact}, "%s", compact)
}
