package model

// A lock is a table of one key, whose value is the holder's name and whose version is the fencing token.
// So tokens only increase, and a lock has a new holder only after a release or its deadline.

// applyAcquire expects a conflict to have the holder's name and deadline, but not its token.
func (t table) applyAcquire(s step) (table, bool) {
	in, out := s.Input, s.Output
	holder, held := t.findEntry(in.Key)
	switch {
	case !held:
		return t.writeEntry(s, entry{key: in.Key, value: in.Value, deadline: s.newDeadline()}, out.Items)
	case out.Conflict && out.REST:
		return t, true
	case !out.Conflict || len(out.Items) != 1:
		return t, out.Unknown
	}
	var ok bool
	holder.deadline, ok = holder.deadline.narrowRange(s, out.Items[0].ExpiresAtMs)
	return t.withEntry(holder), ok && out.Items[0].Value == holder.value
}

// applyHolderCall renews or releases. A renewal keeps the token.
func (t table) applyHolderCall(s step) (table, bool) {
	in, out := s.Input, s.Output
	holder, held := t.findEntry(in.Key)
	switch {
	case !matchesVersion(in.IfVersion, holder, held):
		return t, out.Conflict || out.Unknown
	case in.Verb == Release:
		return t.withoutKey(in.Key), !out.Conflict
	}
	holder.deadline = s.newDeadline()
	if t = t.withEntry(holder); out.Unknown {
		return t, true
	}
	return t.matchItems(s, []entry{holder}, out.Items)
}
