package admin

import (
	"bufio"
	"errors"
	"io"
	"os"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/playshard/playshard/node/replica"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// minSpareDiskBytes is the spare disk space below which a spool stops growing. It covers what the spools
// of several groups write between two measurements of the disk.
const minSpareDiskBytes = 256 << 20

// spool holds the parts of a memory group's export in a file, so that the group's snapshot, which keeps
// every overwritten item alive, need not last as long as a slow caller reads.
type spool struct {
	host *replica.Host
	send func(*pb.BackupItems) error
	file *os.File // Nil while no part is waiting.
}

// addPart appends a part to the file. If the disk has too little space, it sends all parts at once instead.
func (s *spool) addPart(part *pb.BackupItems) (err error) {
	if s.host.SpareDiskBytes() < minSpareDiskBytes {
		if err := s.flush(); err != nil {
			return err
		}
		return s.send(part)
	}
	if s.file == nil {
		if s.file, err = s.host.CreateTemp(); err != nil {
			return err
		}
	}
	_, err = protodelim.MarshalTo(s.file, part)
	return err
}

// flush sends the parts in the file, and removes it.
func (s *spool) flush() error {
	if s.file == nil {
		return nil
	}
	defer s.discard()
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for reader := bufio.NewReader(s.file); ; {
		part := &pb.BackupItems{}
		err := protodelim.UnmarshalFrom(reader, part)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = s.send(part)
		}
		if err != nil {
			return err
		}
	}
}

// discard removes the file. The host removes any that remains when it next opens.
func (s *spool) discard() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
		s.file = nil
	}
}
