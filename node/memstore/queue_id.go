package memstore

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"encoding/hex"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// idCipher permutes 128-bit ids, so that they are unique, look unrelated, and decode to what they name
// without an index. Its key is no secret: API keys guard a queue, and ids do not.
var idCipher = func() cipher.Block {
	block, err := aes.NewCipher([]byte("playshard queues"))
	if err != nil {
		panic(err)
	}
	return block
}()

// idCodec makes the ids of one queue. Groups count serials separately, so it mixes in the queue's
// identity: one queue's read id means nothing to another.
type idCodec uint64

func newIDCodec(op *peerv1.Op) idCodec {
	var buffer [64]byte
	b := binary.BigEndian.AppendUint64(buffer[:0], uint64(op.Universe))
	b = append(b, byte(op.Scope))
	return idCodec(xxhash.Sum64(append(b, op.Name...)))
}

func (k idCodec) encodeMessageID(serial uint64) string { return k.encryptID(0, serial) }
func (k idCodec) encodeReadID(h readLease) string      { return k.encryptID(uint64(h.until), h.serial) }

// decodeMessageID returns 0 for a read's id, and for that of another queue's message.
func (k idCodec) decodeMessageID(messageID string) uint64 {
	if high, serial := k.decryptID(messageID); high == 0 {
		return serial
	}
	return 0
}

func (k idCodec) decodeReadID(readID string) readLease {
	until, serial := k.decryptID(readID)
	return readLease{until: int64(until), serial: serial}
}

func (k idCodec) encryptID(high, low uint64) string {
	// The cipher's argument escapes, so it is the second half of the text, and an id takes one allocation.
	digits := make([]byte, 2*aes.BlockSize)
	block := digits[aes.BlockSize:]
	binary.BigEndian.PutUint64(block[:8], high^uint64(k))
	binary.BigEndian.PutUint64(block[8:], low)
	idCipher.Encrypt(block, block)
	encrypted := [aes.BlockSize]byte(block)
	hex.Encode(digits, encrypted[:])
	return unsafe.String(&digits[0], len(digits))
}

// decryptID is the inverse of encryptID. Text that is no id gives zeros, which name nothing.
func (k idCodec) decryptID(id string) (high, low uint64) {
	block, err := hex.DecodeString(id)
	if err != nil || len(block) != aes.BlockSize {
		return 0, 0
	}
	idCipher.Decrypt(block, block)
	return binary.BigEndian.Uint64(block[:8]) ^ uint64(k), binary.BigEndian.Uint64(block[8:])
}
