package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"google.golang.org/grpc/mem"
)

const (
	// FramedMagicByte is not the first byte from either end of an HTTP/2 connection.
	FramedMagicByte = 'L'
	// MaxFramedMessageBytes bounds a message of FramedConn.Receive.
	MaxFramedMessageBytes = 1 << 20

	maxHandshakeTextBytes = 4 << 10
	lengthBytes           = 4
)

// FramedConn carries length-prefixed messages over a dedicated connection. A message is its length in 4 bytes,
// and then its encoding.
//
// gRPC shares a connection among streams, so each message passes through a writer's goroutine and a reader's.
// Waking those costs more than a small call or raft append does. Here the calling goroutine writes or reads.
//
// Framed connections share a port with gRPC. The caller starts with FramedMagicByte and a message that is the
// cluster's id, and the server accepts with FramedMagicByte. Any goroutine may send, and one may receive.
type FramedConn struct {
	conn     net.Conn
	reader   *bufio.Reader
	activity activityReader
}

// NewFramedConn returns the server's end of conn, whose first byte has been read.
func NewFramedConn(conn net.Conn) *FramedConn {
	c := &FramedConn{conn: conn, activity: activityReader{Reader: conn}}
	c.reader = bufio.NewReader(&c.activity)
	return c
}

// OpenFramedConn makes the caller's handshake on conn, within ctx. It sends each of credentials only after the
// server has accepted what came before, so that a proxy never logs one as a bad request. It closes conn if it fails.
func OpenFramedConn(ctx context.Context, conn net.Conn, clusterID string, credentials ...string) (*FramedConn, error) {
	c := NewFramedConn(conn)
	defer context.AfterFunc(ctx, c.Close)()
	err := c.sendHandshakeText([]byte{FramedMagicByte}, clusterID)
	for i := 0; err == nil && i < len(credentials); i++ {
		err = c.sendHandshakeText(nil, credentials[i])
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *FramedConn) sendHandshakeText(prefix []byte, text string) error {
	if _, err := c.conn.Write(append(binary.BigEndian.AppendUint32(prefix, uint32(len(text))), text...)); err != nil {
		return err
	}
	response, err := c.reader.ReadByte()
	if err == nil && response != FramedMagicByte {
		return errors.New("the server does not accept framed connections")
	}
	return err
}

// ReceiveHandshakeText returns the cluster's id or a credential. The server then calls Accept or Close.
func (c *FramedConn) ReceiveHandshakeText() (string, error) {
	text, err := c.readMessage(maxHandshakeTextBytes)
	return string(text), err
}

// Accept responds to one step of the handshake.
func (c *FramedConn) Accept() error {
	_, err := c.conn.Write([]byte{FramedMagicByte})
	return err
}

// Send writes a message.
func (c *FramedConn) Send(m Encodable) error {
	return c.SendOutgoing(&Outgoing{Message: m, Size: m.SizeVT()})
}

// SendOutgoing is Send for a message whose size is known.
func (c *FramedConn) SendOutgoing(o *Outgoing) error {
	if o.Release != nil {
		defer o.Release()
	}
	buffer := bufferPool.Get(lengthBytes + o.Size)
	defer bufferPool.Put(buffer)
	binary.BigEndian.PutUint32(*buffer, uint32(o.Size))
	if _, err := o.Message.MarshalToSizedBufferVT((*buffer)[lengthBytes:]); err != nil {
		return err
	}
	_, err := c.conn.Write(*buffer)
	return err
}

// Receive reads a message. Its fields share one buffer, and so keep each other alive.
func (c *FramedConn) Receive(into Decodable) error {
	encoded, err := c.readMessage(MaxFramedMessageBytes)
	if err != nil {
		return err
	}
	return into.UnmarshalVTUnsafe(encoded)
}

func (c *FramedConn) readMessage(maxBytes int) ([]byte, error) {
	length, err := c.ReadLength(maxBytes)
	if err != nil {
		return nil, err
	}
	encoded := make([]byte, length)
	_, err = io.ReadFull(c.reader, encoded)
	return encoded, err
}

// ReadLength reads the length of the next message, so that the caller can reserve memory before ReadBody.
func (c *FramedConn) ReadLength(maxBytes int) (int, error) {
	prefix, err := c.reader.Peek(lengthBytes)
	if err != nil {
		return 0, err
	}
	length := binary.BigEndian.Uint32(prefix)
	if int64(length) > int64(maxBytes) {
		return 0, fmt.Errorf("message has %d bytes, expected at most %d", length, maxBytes)
	}
	_, err = c.reader.Discard(lengthBytes)
	return int(length), err
}

// ReadBody returns the encoded message for Decode. It is valid until it is freed or c is read again.
func (c *FramedConn) ReadBody(length int) (mem.BufferSlice, error) {
	if length <= c.reader.Size() {
		body, err := c.reader.Peek(length)
		if err == nil {
			_, err = c.reader.Discard(length)
		}
		return mem.BufferSlice{mem.SliceBuffer(body)}, err
	}
	buffer := bufferPool.Get(length)
	_, err := io.ReadFull(c.reader, *buffer)
	return mem.BufferSlice{mem.NewBuffer(buffer, bufferPool)}, err
}

// WaitForMessage skips heartbeats, and returns true once the whole of the next one is buffered. It returns false if
// ctx ends first, the message is larger than the buffer, or the connection fails.
func (c *FramedConn) WaitForMessage(ctx context.Context) bool {
	if ctx.Done() != nil {
		// A deadline fails only on a broken connection. One that passes loses no data, under TLS too.
		interrupted := make(chan struct{})
		stop := context.AfterFunc(ctx, func() {
			_ = c.conn.SetReadDeadline(time.Now())
			close(interrupted)
		})
		defer func() {
			if !stop() {
				<-interrupted
				_ = c.conn.SetReadDeadline(time.Time{})
			}
		}()
	}
	for {
		prefix, err := c.reader.Peek(lengthBytes)
		if err != nil {
			return false
		}
		switch length := binary.BigEndian.Uint32(prefix); {
		case length == 0:
			_, _ = c.reader.Discard(lengthBytes) // They are buffered.
		case length > uint32(c.reader.Size()-lengthBytes):
			return false
		default:
			_, err = c.reader.Peek(lengthBytes + int(length))
			return err == nil
		}
	}
}

// RemoteAddr returns the address of the other end.
func (c *FramedConn) RemoteAddr() net.Addr { return c.conn.RemoteAddr() }

// Close ends the connection, and any call that is blocked on it.
func (c *FramedConn) Close() {
	// TLS sends close_notify before it closes, which can take seconds. Both calls fail only on a broken connection.
	_ = c.conn.SetReadDeadline(time.Now())
	_ = c.conn.Close()
}
