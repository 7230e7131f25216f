package test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/playshard/playshard/cluster/clustertest"
)

// BenchmarkREST has 32 connections for each core call one node of three, with 100-byte values.
func BenchmarkREST(b *testing.B) {
	c := clustertest.Start(b, clustertest.Config{LimitsOff: true})
	for _, kind := range [][2]string{{http.MethodPatch, `{"value": "` + strings.Repeat("v", 98) + `"}`}, {http.MethodGet, ""}} {
		request := fmt.Sprintf("%s /cloud/v2/universes/1/memory-store/hash-maps/m/items/k?allowMissing=true HTTP/1.1\r\n"+
			"Host: x\r\nx-api-key: %s\r\nContent-Length: %d\r\n\r\n%s", kind[0], c.APIKey, len(kind[1]), kind[1])
		b.Run(kind[0], func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(32)
			b.RunParallel(func(loop *testing.PB) { assert.NoError(b, repeatRawRequest(loop, c.Nodes[0].HTTP, request)) })
		})
	}
}

// repeatRawRequest uses a bare connection, so that the profile is mostly the server's.
func repeatRawRequest(loop *testing.PB, addr, request string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	for responses := bufio.NewReader(conn); loop.Next(); {
		if _, err := io.WriteString(conn, request); err != nil {
			return err
		}
		response, err := http.ReadResponse(responses, nil)
		if err != nil {
			return err
		}
		if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			return fmt.Errorf("status %d: %w", response.StatusCode, err)
		}
	}
	return nil
}
