package broker

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestGrantShareAddsSpareUnitsWithinLimit(t *testing.T) {
	for name, tc := range map[string]struct {
		limit, elsewhere, used, held, need, expected int64
		exhausted                                    bool
	}{
		"a twentieth to spare":        {limit: 1000, need: 1, expected: 51},
		"less as the budget fills":    {limit: 1000, elsewhere: 839, used: 100, held: 100, need: 1, expected: 111},
		"the last unit":               {limit: 1000, elsewhere: 999, need: 1, expected: 1},
		"a part of the need":          {limit: 1000, elsewhere: 990, need: 30, expected: 10, exhausted: true},
		"a renewal keeps its share":   {limit: 1000, elsewhere: 950, held: 40, expected: 40},
		"a renewal is never rejected": {limit: 1000, elsewhere: 2000, used: 5, held: 5},
		"the largest limit":           {limit: math.MaxInt64, need: 1, expected: 1 + math.MaxInt64/20},
	} {
		t.Run(name, func(t *testing.T) {
			l, now := ledger{}, time.Now()
			req := &peerv1.ShareRequest{Node: "n1", Limit: tc.limit, NeededUnits: tc.need, Report: &peerv1.ShareReport{Serial: 1, Used: tc.used, Reserved: tc.held}}
			l.recordReport("n1", req.Report, now)
			l.recordReport("n2", &peerv1.ShareReport{Serial: 1, Reserved: tc.elsewhere}, now)
			share := l.grantShare(req, 3, now)
			assert.Equal(t, tc.expected, share.Units)
			assert.Equal(t, tc.exhausted, share.Exhausted)
		})
	}
}

func TestOutOfOrderReportIsIgnored(t *testing.T) {
	l, now := ledger{}, time.Now()
	l.recordReport("n1", &peerv1.ShareReport{RunId: 7, Serial: 9, Reserved: 90}, now)
	l.recordReport("n1", &peerv1.ShareReport{RunId: 7, Serial: 8, Reserved: 10}, now)
	assert.EqualValues(t, 90, l["n1"].held)
}

func TestRestartedNodesUnitsStillCount(t *testing.T) {
	l, now := ledger{}, time.Now()
	req := &peerv1.ShareRequest{Node: "n2", Limit: 100}
	l.recordReport("n1", &peerv1.ShareReport{RunId: 7, Serial: 9, Used: 60, Reserved: 65}, now)
	l.recordReport("n1", &peerv1.ShareReport{RunId: 3, Serial: 1, Used: 10, Reserved: 10}, now)
	assert.EqualValues(t, 30, l.computeMaxShare(req, now))

	now = now.Add(ledgerTTL)
	assert.EqualValues(t, 100, l.computeMaxShare(req, now))
	l.recordReport("n1", &peerv1.ShareReport{RunId: 4, Serial: 1}, now)
	assert.Len(t, l, 2, "the earliest run is forgotten")
}
