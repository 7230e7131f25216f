package workload

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// The placeholders of a pattern. Each stands for a number that counts from 0.
const (
	playerPlaceholder = "{player}"
	serverPlaceholder = "{server}"
	keyPlaceholder    = "{key}"
	shardPlaceholder  = "{shard}"
)

// placeholders is in the order of a target's numbers.
var placeholders = []string{playerPlaceholder, serverPlaceholder, keyPlaceholder, shardPlaceholder}

// placeholderSyntax also matches what is meant as a placeholder and is not one.
var placeholderSyntax = regexp.MustCompile(`\{[^{}]*\}?|\}`)

// target has the value of each placeholder for one call.
type target [4]int

const (
	playerIndex = iota
	serverIndex
	keyIndex
	shardIndex
)

// pattern is literals[0], the target's number at indexes[0], literals[1], and so on.
type pattern struct {
	literals []string
	indexes  []int
}

func compilePattern(text string) pattern {
	p := pattern{literals: placeholderSyntax.Split(text, -1)}
	for _, placeholder := range placeholderSyntax.FindAllString(text, -1) {
		p.indexes = append(p.indexes, slices.Index(placeholders, placeholder))
	}
	return p
}

func (p *pattern) format(t target) string { return new(textArena).formatPattern(p, &t) }

// textArena packs short strings into shared blocks, which saves an allocation for each. The zero value is empty.
type textArena struct{ block []byte }

func (a *textArena) formatPattern(p *pattern, t *target) string {
	const maxBlockBytes, spareBytes = 1024, 64
	if len(p.indexes) == 0 {
		return p.literals[0]
	}
	if cap(a.block)-len(a.block) < spareBytes {
		a.block = make([]byte, 0, min(2*cap(a.block)+spareBytes, maxBlockBytes))
	}
	start, text := len(a.block), a.block
	text = append(text, p.literals[0]...)
	for i, index := range p.indexes {
		text = append(strconv.AppendInt(text, int64(t[index]), 10), p.literals[i+1]...)
	}
	a.block = text // It is only ever appended to.
	return unsafe.String(&text[start], len(text)-start)
}

func (c *Call) usesPlaceholder(placeholder string) bool {
	return strings.Contains(c.Structure, placeholder) || strings.Contains(c.Key, placeholder)
}

// getShardSource returns the index of the number that decides the shard, or shardIndex if none does.
func (c *Call) getShardSource() int {
	for _, index := range []int{playerIndex, keyIndex, serverIndex} {
		if c.usesPlaceholder(placeholders[index]) {
			return index
		}
	}
	return shardIndex
}

// getKeyWeight returns the relative frequency of a value of {key}.
func (c *Call) getKeyWeight(key float64) float64 { return math.Pow(key+1, -c.Skew) }

// countValues returns how many different texts a pattern of c has among this many players.
func (w *Workload) countValues(c *Call, text string, players int) int {
	count := 1
	switch {
	case strings.Contains(text, playerPlaceholder):
		return players
	case strings.Contains(text, serverPlaceholder):
		count = w.countServers(players)
	case strings.Contains(text, shardPlaceholder) && !strings.Contains(text, keyPlaceholder):
		return c.Shards
	}
	if strings.Contains(text, keyPlaceholder) {
		count *= c.Keys
	}
	return count
}

// countTargets returns how many different items or structures c goes to among this many players.
func (w *Workload) countTargets(c *Call, players int) int {
	return w.countValues(c, c.Structure+c.Key, players)
}

// getTarget returns target n of countTargets.
func (w *Workload) getTarget(c *compiledCall, n int) target {
	t := target{n, n, n, n}
	switch c.shardSource {
	case playerIndex:
		t[serverIndex] = w.getServerIndex(n)
	case keyIndex:
		t[keyIndex], t[serverIndex] = n%c.Keys, n/c.Keys
	}
	t[shardIndex] = t[c.shardSource] % max(1, c.Shards)
	return t
}

// getNextTarget returns the target of the next key of a batch, which is in the same shard.
func (c *compiledCall) getNextTarget(t target) target {
	step := max(1, c.Shards)
	t[c.shardSource] += step
	if period := c.Keys - c.Keys%step; c.shardSource == keyIndex && c.Count*step <= period {
		t[keyIndex] %= period
	}
	return t
}
