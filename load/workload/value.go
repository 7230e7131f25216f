package workload

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Content says how well a data store's value compresses.
type Content string

// The kinds of content.
const (
	// JSONContent is records of names and numbers, like a player's inventory.
	JSONContent     Content = "json"
	RandomContent   Content = "random"
	RepeatedContent Content = "repeated"
)

// newValue returns JSON text of exactly size bytes, which is at least MinValueBytes.
func newValue(size int, content Content) string {
	random := rand.New(rand.NewPCG(1, uint64(size)))
	switch content {
	case JSONContent:
		return newRecords(size, random)
	case RandomContent:
		const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
		text := make([]byte, size-MinValueBytes)
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return `"` + string(text) + `"`
	default:
		return `"` + strings.Repeat("x", size-MinValueBytes) + `"`
	}
}

// newRecords returns an array of records, with a string at its end to reach size.
func newRecords(size int, random *rand.Rand) string {
	const closing = `""]`
	if size <= len(closing) {
		return newValue(size, RepeatedContent)
	}
	names := strings.Fields("sword shield potion bow helmet ring gem scroll boots staff pet egg wood stone coin key")
	text := append(make([]byte, 0, size), '[')
	for {
		record := fmt.Sprintf(`{"id":%d,"name":%q,"level":%d,"x":%.2f,"y":%.2f},`,
			random.IntN(1e9), names[random.IntN(len(names))], random.IntN(100), 1000*random.Float64(), 1000*random.Float64())
		if len(text)+len(record)+len(closing) > size {
			return string(text) + `"` + strings.Repeat("x", size-len(text)-len(closing)) + `"]`
		}
		text = append(text, record...)
	}
}
