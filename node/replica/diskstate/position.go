package diskstate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/playshard/playshard/node/replica/raftlog"
)

// positionKey holds a format version in one byte, three big-endian numbers, and the members.
var positionKey = []byte("\x00position")

const (
	formatVersion       = 1
	positionHeaderBytes = 1 + 3*8
)

// Position is the last entry that a state has applied, and all else that raft asks of a snapshot.
type Position struct {
	Index, Term uint64
	// Members is the last configuration up to Index, and MembersIndex its entry.
	MembersIndex uint64
	Members      []byte
}

func (p Position) encode() []byte {
	encoded := append(make([]byte, 0, positionHeaderBytes+len(p.Members)), formatVersion)
	for _, n := range [...]uint64{p.Index, p.Term, p.MembersIndex} {
		encoded = binary.BigEndian.AppendUint64(encoded, n)
	}
	return append(encoded, p.Members...)
}

// ReadPosition returns the zero Position for an empty state.
func ReadPosition(state pebble.Reader) (Position, error) {
	encoded, closer, err := state.Get(positionKey)
	if errors.Is(err, pebble.ErrNotFound) {
		return Position{}, nil
	}
	if err != nil {
		return Position{}, classifyError(err)
	}
	defer closer.Close()
	if len(encoded) < positionHeaderBytes || encoded[0] != formatVersion {
		return Position{}, fmt.Errorf("%w: the state is not of version %d", raftlog.ErrFormat, formatVersion)
	}
	return Position{
		Index:        binary.BigEndian.Uint64(encoded[1:]),
		Term:         binary.BigEndian.Uint64(encoded[9:]),
		MembersIndex: binary.BigEndian.Uint64(encoded[17:]),
		Members:      bytes.Clone(encoded[positionHeaderBytes:]),
	}, nil
}
