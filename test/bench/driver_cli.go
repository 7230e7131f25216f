package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// cliDriver starts a process for every call.
type cliDriver struct {
	*devCluster
	universe int64
}

// newCLICommand takes a command with its subcommands, such as "queue add".
func (c cliDriver) newCLICommand(words string, args ...string) *exec.Cmd {
	common := []string{"--dir", c.dataDir, "--universe", strconv.FormatInt(c.universe, 10), "--json"}
	return c.newCommand(c.program, slices.Concat(strings.Fields(words), common, args)...)
}

func (c cliDriver) runCommand(decoded any, words string, args ...string) error {
	return runAndDecode(c.newCLICommand(words, args...), decoded)
}

// runAndDecode runs a command and decodes what it prints, unless decoded is nil.
func runAndDecode(cmd *exec.Cmd, decoded any) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("playshard %s: %w: %s", strings.Join(cmd.Args[1:3], " "), err, &stderr)
	}
	if decoded == nil {
		return nil
	}
	return json.Unmarshal(output, decoded)
}

// bindStructure returns a source of calls that run a command on a structure.
func (c cliDriver) bindStructure(name string) func(kind, verb string, args func(request) []string) call {
	return func(kind, verb string, args func(request) []string) call {
		return func(r request) error { return c.runCommand(nil, kind+" "+verb, append([]string{name}, args(r)...)...) }
	}
}

var ttlFlag, countFlag = "--ttl=" + ttl.String(), "--count=" + strconv.Itoa(pageItems)

func getKeyArgs(r request) []string   { return []string{r.key} }
func getPageArgs(r request) []string  { return r.page }
func getCountArgs(request) []string   { return []string{countFlag} }
func getValueArgs(r request) []string { return []string{r.key, r.value, ttlFlag} }

func (c cliDriver) newMemoryOperations() operations {
	command := c.bindStructure(structure)
	var (
		none      = func(request) []string { return nil }
		transform = func(r request) []string { return []string{r.ownKey, ttlFlag, "--", "cat"} }

		set  = command("hashmap", "set", getValueArgs)
		rank = command("sortedmap", "set", func(r request) []string {
			return []string{r.key, r.value, ttlFlag, "--sort-key", formatDecimal(r.score)}
		})
	)
	return operations{
		hashSet:     set,
		hashGet:     command("hashmap", "get", getKeyArgs),
		hashGetMany: command("hashmap", "get-many", getPageArgs),
		hashList:    command("hashmap", "list", getCountArgs),
		hashUpdate:  command("hashmap", "update", transform),
		hashReplace: chainOnOwnKey(command("hashmap", "remove", getKeyArgs), set),

		sortedSet: rank,
		sortedGet: command("sortedmap", "get", getKeyArgs),
		sortedRange: command("sortedmap", "range", func(r request) []string {
			return []string{countFlag, "--lower-sort-key", formatDecimal(r.getRangeStart())}
		}),
		sortedSize:    command("sortedmap", "size", none),
		sortedUpdate:  command("sortedmap", "update", transform),
		sortedReplace: chainOnOwnKey(command("sortedmap", "remove", getKeyArgs), rank),

		queueCycle: c.newQueueCycle("remove"),
		queueSize:  command("queue", "size", none),
	}
}

// newQueueCycle adds an item, reads one, and gives the read's id to the command of each of verbs.
func (c cliDriver) newQueueCycle(verbs ...string) call {
	return func(r request) error {
		var read struct {
			ReadID string
			Items  []json.RawMessage
		}
		err := c.runCommand(nil, "queue add", structure, r.value, ttlFlag)
		if err == nil {
			err = c.runCommand(&read, "queue read", structure)
		}
		err = checkCount(err, "items", len(read.Items), 1)
		for _, verb := range verbs {
			if err == nil {
				err = c.runCommand(nil, "queue "+verb, structure, read.ReadID)
			}
		}
		return err
	}
}

func (c cliDriver) newExtensionOperations() operations {
	command, half := c.bindStructure(structure), strconv.Itoa(pageItems/2)
	rank := func(flags ...string) call {
		return command("sortedmap", "rank", func(r request) []string { return append([]string{r.key, "--descending"}, flags...) })
	}
	return mergeOperations(c.newWatchOperations(), operations{
		hashIncrement: c.bindStructure(counters)("hashmap", "increment", getKeyArgs), sortedIncrement: command("sortedmap", "increment", getKeyArgs),
		hashGetBatch: command("hashmap", "get-batch", getPageArgs), sortedGetBatch: command("sortedmap", "get-batch", getPageArgs),
		hashSetBatch: c.newSetBatch("hashmap"), sortedSetBatch: c.newSetBatch("sortedmap"),
		sortedRank: rank(), sortedAround: rank("--before", half, "--after", half),
		lockCycle: func(r request) error {
			var lock struct{ Token string }
			if err := c.runCommand(&lock, "lock acquire", locks, r.ownKey); err != nil {
				return err
			}
			return c.runCommand(nil, "lock release", locks, r.ownKey, lock.Token)
		},
		queueCancel: func(r request) error {
			var added struct{ ID string }
			if err := c.runCommand(&added, "queue add", structure, r.value, ttlFlag); err != nil {
				return err
			}
			return c.runCommand(nil, "queue cancel", structure, added.ID)
		},
		queueExtend: c.newQueueCycle("extend", "remove"),
	})
}

// newSetBatch uses standard input, since large values do not fit in an argument.
func (c cliDriver) newSetBatch(kind string) call {
	return func(r request) error {
		fields, items := `","value":`+r.value, make([]string, len(r.page))
		if kind == "sortedmap" {
			fields += `,"sortKey":` + formatDecimal(r.score)
		}
		for i, key := range r.page {
			items[i] = `{"key":"` + key + fields + "}"
		}
		cmd := c.newCLICommand(kind+" set-batch", structure, "-", ttlFlag)
		cmd.Stdin = strings.NewReader("[" + strings.Join(items, ",") + "]")
		return runAndDecode(cmd, nil)
	}
}

// newWatchOperations has one long-running process, and another for each set.
func (c cliDriver) newWatchOperations() operations {
	return newWatchOperations(c.system, func(seen func(string)) error {
		cmd := c.newCLICommand("hashmap watch", getWatchedMapName(cli))
		lines, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return err
		}
		return errors.Join(readChangeLines(lines, "", seen), cmd.Process.Kill(), cmd.Wait())
	}, c.bindStructure(getWatchedMapName(cli))("hashmap", "set", getValueArgs))
}

func (c cliDriver) newDataOperations() operations {
	const standard, ordered = "datastore", "datastore ordered"
	command := c.bindStructure(structure)
	set := command(standard, "set", func(r request) []string { return []string{r.key, r.value} })
	rank := command(ordered, "set", func(r request) []string { return []string{r.key, formatDecimal(r.score)} })
	return operations{
		dataSet: set, dataGet: command(standard, "get", getKeyArgs), dataIncrement: c.bindStructure(counters)(standard, "increment", getKeyArgs),
		dataReplace: chainOnOwnKey(command(standard, "remove", getKeyArgs), set), dataList: command(standard, "list", getCountArgs),
		dataVersions: command(standard, "versions", func(r request) []string { return []string{r.key, "--count=1"} }),

		orderedSet: rank, orderedGet: command(ordered, "get", getKeyArgs), orderedGetMany: command(ordered, "get-many", getPageArgs),
		orderedIncrement: command(ordered, "increment", getKeyArgs), orderedReplace: chainOnOwnKey(command(ordered, "remove", getKeyArgs), rank),
		orderedPage: command(ordered, "list", func(r request) []string { return []string{countFlag, "--min", formatDecimal(r.getRangeStart())} }),
	}
}
