package dedup

// DropSession deletes the slot's session with all of its outcomes, so that its write ids count as new. The slot
// must not be used afterwards.
func (s *Slot[T]) DropSession() {
	t, entry := s.table, s.table.edited
	for _, o := range entry.Outcomes() {
		t.notifyChange(entry.ID, o.Sequence)
	}
	t.byID.Delete(entry)
	t.schedule.Delete(idleCheck{entry.Due, entry.ID})
	t.releaseSession(entry)
	t.edited = Entry[T]{}
}
