package game

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/playshard/playshard/client"
)

func TestPairTicketsWidensRatingGapOverTime(t *testing.T) {
	start := time.Now()
	for waited, expected := range map[time.Duration][]string{
		0:                {"bo di"},
		5 * time.Second:  {"bo di", "eve ana"},
		20 * time.Second: {"cy bo", "di eve"},
	} {
		var items []client.QueueItem[Ticket]
		for player, rating := range map[string]int{"ana": 1400, "bo": 1000, "cy": 500, "di": 1030, "eve": 1250} {
			items = append(items, client.QueueItem[Ticket]{Value: Ticket{Player: player, Rating: rating, Since: start}})
		}
		var actual []string
		for _, pair := range pairTickets(items, start.Add(waited)) {
			actual = append(actual, pair[0].Value.Player+" "+pair[1].Value.Player)
		}
		assert.Equal(t, expected, actual, waited)
	}
}

func TestPairTicketsSkipsTicketsOfSamePlayer(t *testing.T) {
	twice := []client.QueueItem[Ticket]{{Value: Ticket{ID: "old", Player: "ana"}}, {Value: Ticket{ID: "new", Player: "ana"}}}
	assert.Empty(t, pairTickets(twice, time.Now()))
}
