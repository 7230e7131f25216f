package peerv1

// accessMode says how a group executes a verb. The zero value marks a number that is not a verb.
type accessMode uint8

const (
	// readAccess verbs change nothing, and do not go through the log.
	readAccess accessMode = iota + 1
	// writeAccess verbs go through the log.
	writeAccess
)

// verbAccess has a row for every verb.
var verbAccess = [...]accessMode{
	Verb_SET:           writeAccess,
	Verb_REMOVE:        writeAccess,
	Verb_ADD:           writeAccess,
	Verb_TAKE:          writeAccess,
	Verb_DISCARD:       writeAccess,
	Verb_ABANDON:       writeAccess,
	Verb_GRANT:         writeAccess,
	Verb_RECALL:        writeAccess,
	Verb_FLUSH:         writeAccess,
	Verb_BEGIN_EPOCH:   writeAccess,
	Verb_BEGIN_RESTORE: writeAccess,
	Verb_LOAD:          writeAccess,
	Verb_END_RESTORE:   writeAccess,
	Verb_DATA_WRITE:    writeAccess,
	Verb_INCREMENT:     writeAccess,
	Verb_LOCK:          writeAccess,
	Verb_RENEW:         writeAccess,
	Verb_UNLOCK:        writeAccess,
	Verb_CANCEL:        writeAccess,
	Verb_EXTEND:        writeAccess,
	Verb_WATCH:         writeAccess,
	Verb_MOVE:          writeAccess,
	Verb_UNWATCH:       writeAccess,

	Verb_CLAIM_KEY:       writeAccess,
	Verb_RECORD_RESPONSE: writeAccess,
	Verb_RELEASE_KEY:     writeAccess,

	Verb_GET:              readAccess,
	Verb_SCAN:             readAccess,
	Verb_RANGE:            readAccess,
	Verb_SIZE:             readAccess,
	Verb_PEEK:             readAccess,
	Verb_STRUCTURES:       readAccess,
	Verb_USAGE:            readAccess,
	Verb_WAIT_FOR_ITEMS:   readAccess,
	Verb_RESTORING:        readAccess,
	Verb_DATA_READ:        readAccess,
	Verb_RANK:             readAccess,
	Verb_WAIT_FOR_CHANGES: readAccess,
	Verb_TRANSFER:         readAccess,
	Verb_OWNERSHIP:        readAccess,
	Verb_CHANGES:          readAccess,
}

// Writes reports whether op goes through the log. An unknown verb does.
func (op *Op) Writes() bool {
	return uint(op.Verb) >= uint(len(verbAccess)) || verbAccess[op.Verb] != readAccess
}
