package state

import "github.com/playshard/playshard/node/grouptime"

// isStepBack reports whether the cluster time nowMs is behind the logged time by more than two leaders' clocks differ.
func (m *Machine) isStepBack(nowMs int64) bool { return nowMs < m.s.NowMs-grouptime.MinStepMs }

// stepBack sets the logged time back to nowMs, and treats whatever happened after that as having happened then.
// API keys keep their expiry, which is a date that an operator chose.
func (m *Machine) stepBack(nowMs int64) {
	m.s.NowMs, m.dueMs = nowMs, 0
	for _, u := range m.universes {
		u.dueMs = 0
		for _, report := range u.Servers {
			report.UntilMs = min(report.UntilMs, nowMs+ReportTTLMs)
		}
		for _, peak := range u.Peaks {
			peak.UntilMs = min(peak.UntilMs, nowMs)
		}
		for _, run := range u.Runs {
			run.UntilMs = min(run.UntilMs, nowMs)
		}
		for _, space := range u.Spaces {
			for _, flush := range space.Flushes {
				flush.DoneAtMs = min(flush.DoneAtMs, nowMs)
			}
		}
	}
}
