package local

import (
	"context"
	"slices"
	"time"
)

const scanInterval = time.Second

// addNode starts one more node.
func (s *Supervisor) addNode(ctx context.Context) (string, error) {
	s.mu.Lock()
	if err := s.workspace.reserveNextNode(); err != nil {
		s.mu.Unlock()
		return "", err
	}
	n := s.newNode(s.workspace.Nodes - 1)
	s.nodes = append(s.nodes, n)
	s.mu.Unlock()
	return n.name + " added", n.wrapError(s.restartNode(ctx, n))
}

// stopRemovedNodes stops the nodes that an operator removes, and takes them out of cluster.json.
func (s *Supervisor) stopRemovedNodes(ctx context.Context) {
	ticker := time.NewTicker(scanInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		s.mu.Lock()
		found := s.workspace.scanDirectories()
		if i := slices.IndexFunc(s.nodes, func(n *node) bool { return found.isRemoved(n.name) }); i >= 0 {
			n := s.nodes[i]
			if n.process != nil {
				n.stop()
			}
			s.nodes = slices.Delete(s.nodes, i, i+1)
			s.reportChange(n, "removed")
		}
		s.mu.Unlock()
	}
}
