package test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/playshard/playshard/cluster/clustertest"
)

func TestCommandLineNeverAltersText(t *testing.T) {
	c := clustertest.Start(t, clustertest.Config{Nodes: 1, Users: 1000, FrozenClock: true})
	t.Setenv("PLAYSHARD_DIR", writeClusterDir(t, c))
	t.Setenv("PLAYSHARD_ADDR", "")
	t.Setenv("PLAYSHARD_API_KEY", "")
	for name, test := range map[string]func(cliShell){
		"values keep their bytes": testCLIValuesKeepTheirBytes,
		"invalid UTF-8":           testCLIRejectsInvalidUTF8,
		"unpaired surrogates":     testCLIRejectsUnpairedSurrogates,
		"integers in an import":   testImportAcceptsIntegersWithOrWithoutQuotes,
	} {
		t.Run(name, func(t *testing.T) { test(cliShell{T: t}) })
	}
}

func testCLIValuesKeepTheirBytes(s cliShell) {
	for _, value := range exactValues {
		s.mustRun("hashmap set exact k", value)
		s.mustRun("sortedmap set-batch exact", `[{"key":"k","value":`+value+`}]`)
		s.mustRun("datastore set exact k", value, "--metadata", `{"a":`+value+`}`)
		for _, kind := range []string{"hashmap", "sortedmap", "datastore"} {
			assert.Equal(s, value, s.mustRun(kind+" get exact k"), kind)
			assert.Contains(s, s.mustRun(kind+" get exact k --json"), `"value":`+value+`,`, kind)
		}
		assert.Equal(s, `{"scope":"global","key":"k","value":`+value+`,"metadata":{"a":`+value+`}}`, s.mustRun("datastore export exact"))
	}
	s.mustRun("hashmap set exact k --string", "\u2028<")
	assert.Equal(s, "\"\u2028<\"", s.mustRun("hashmap get exact k"))
}

func testCLIRejectsInvalidUTF8(s cliShell) {
	for _, line := range []string{
		"hashmap set TEXT k 1", "hashmap set m TEXT 1", "hashmap set m k TEXT --string", `hashmap set m k "TEXT"`, "hashmap get m TEXT",
		"hashmap increment m TEXT", "hashmap watch m TEXT", `hashmap set-batch m [{"key":"TEXT","value":1}]`,
		"sortedmap set m k 1 --sort-key TEXT", "sortedmap range m --lower-key TEXT", "sortedmap range m --upper-sort-key TEXT",
		"queue add TEXT 1", "queue add q TEXT --string", "lock acquire m k --owner TEXT",
		"datastore set TEXT k 1", "datastore set s TEXT 1", "datastore set s k 1 --scope TEXT", `datastore set s k 1 --metadata {"a":"TEXT"}`,
		"datastore list s --prefix TEXT", "datastore stores --prefix TEXT", "datastore ordered set s TEXT 1",
		"key create TEXT", "universe create 9 --label TEXT",
	} {
		s.assertFails("UTF-8", strings.ReplaceAll(line, "TEXT", "a\xff"))
	}
	s.withStdin("{\"key\":\"a\xff\",\"value\":1}").assertFails("UTF-8", "datastore import s -")
}

func testCLIRejectsUnpairedSurrogates(s cliShell) {
	const expected = "string of Unicode"
	for _, kind := range []string{"hashmap", "sortedmap"} {
		s.assertFails(expected, kind+" set-batch surrogates", `[{"key":"valid","value":1},{"key":"tag\ud83d","value":1}]`)
		assert.Empty(s, runForJSON[cliPage](s, kind+" list surrogates").Items)
	}
	s.assertFails(expected, "sortedmap set-batch surrogates", `[{"key":"k","value":1,"sortKey":"tag\ud83d"}]`)
	s.assertFails(expected, "sortedmap set surrogates k 1 --sort-key", `"tag\ud83d"`)
	s.assertFails(expected, "sortedmap range surrogates --lower-sort-key", `"tag\ud83d"`)
	s.withStdin(`{"key":"tag\ud83d","value":1}`).assertFails(expected, "datastore import surrogates -")

	units := utf16.Encode([]rune("\ufeff" + `{"value":1,"key":"😀"}`))
	for isPaired, lowSurrogate := range map[bool]uint16{true: units[len(units)-3], false: 'x'} {
		units[len(units)-3] = lowSurrogate
		file, err := binary.Append(nil, binary.LittleEndian, units)
		require.NoError(s, err)
		if isPaired {
			s.withStdin(string(file)).mustRun("datastore import surrogates -")
		} else {
			s.withStdin(string(file)).assertFails("line 1: it holds invalid UTF-16", "datastore import surrogates -")
		}
	}
}

func testImportAcceptsIntegersWithOrWithoutQuotes(s cliShell) {
	s.withStdin(`{"scope":5,"key":12345678901234567890,"value":"7","userIds":["7",8]}`).mustRun("datastore import integers -")
	assert.Equal(s, `{"scope":"5","key":"12345678901234567890","value":"7","userIds":[7,8]}`, s.mustRun("datastore export integers"))
	s.withStdin(`{"key":12345,"value":"9007199254740993"}`).mustRun("datastore ordered import integers -")
	assert.Equal(s, "9007199254740993", s.mustRun("datastore ordered get integers 12345"))
	for _, ambiguous := range []string{"1.0", "1e3", "true"} {
		s.withStdin(fmt.Sprintf(`{"key":%s,"value":1}`, ambiguous)).assertFails("must be a string", "datastore import integers -")
	}
	s.withStdin(`{"key":"k","value":1,"userIds":["ana"]}`).assertFails("must be an array of integers", "datastore import integers -")
}
