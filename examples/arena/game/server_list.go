package game

import (
	"context"
	"net"
	"time"

	"github.com/playshard/playshard/client"
)

const (
	// serverTTL is how long a dead server stays in the list.
	serverTTL        = 30 * time.Second
	maxServersListed = 10
)

// ServerLink is where a player can join if their own server dies.
type ServerLink struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

func (s *Server) registerURL(ctx context.Context, addr net.Addr) error {
	_, err := s.servers.Set(ctx, s.cfg.Name, "http://"+addr.String()+"/", client.TTL(serverTTL))
	return err
}

func (s *Server) listOtherServers(ctx context.Context) ([]ServerLink, error) {
	return s.others.getOrRead(func() ([]ServerLink, error) {
		items, err := s.servers.Range(ctx, client.Range{Count: maxServersListed})
		links := []ServerLink{}
		for _, item := range items {
			if item.Key != s.cfg.Name {
				links = append(links, ServerLink{item.Key, item.Value})
			}
		}
		return links, err
	})
}
