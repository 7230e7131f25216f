package raftlog

// SpareBytes returns how far the log can grow within files that it keeps for reuse.
func (l *Log) SpareBytes() int64 {
	l.segments.mu.Lock()
	defer l.segments.mu.Unlock()
	return int64(len(l.segments.spareOffsets)) * segmentBytes
}

// RemoveSpares deletes the files that the log keeps for reuse.
func (l *Log) RemoveSpares() error {
	s := l.segments
	s.reading.Lock()
	defer s.reading.Unlock()
	s.mu.Lock()
	spares := s.spareOffsets
	s.spareOffsets = nil
	s.mu.Unlock()
	return s.removeSegments(spares)
}
