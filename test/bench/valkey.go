package main

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	vk "github.com/valkey-io/valkey-go"

	"github.com/playshard/playshard/test/testutil"
)

// The keys that stand for a sorted map and a queue, and the queue's consumer group.
const scores, values, stream, group = "scores", "values", "stream", "readers"

type valkeyClient struct{ vk.Client }

// startValkey starts a primary and two replicas that write nothing to disk.
func startValkey(s *system, p programs) error {
	for i := range nodeCount {
		args := []string{
			"--bind", "127.0.0.1", "--port", strconv.Itoa(s.port + i), "--dir", s.dir, "--dbfilename", strconv.Itoa(i) + ".rdb",
			"--save", "", "--appendonly", "no", "--repl-diskless-sync-delay", "0", "--client-output-buffer-limit", "replica 0 0 0",
		}
		if i > 0 {
			args = append(args, "--replicaof", "127.0.0.1", strconv.Itoa(s.port))
		}
		if err := s.startServer(os.Kill, p.valkey, args...); err != nil {
			return err
		}
	}
	c, err := dialValkey(s)
	if err != nil {
		return err
	}
	s.openClient = func() (map[apiKind]operations, error) {
		c, err := dialValkey(s)
		return map[apiKind]operations{goClient: {hashGet: c.getKey}, withWait: {hashSet: c.setAndWaitForOne}}, err
	}
	s.apis = map[apiKind]operations{
		goClient: mergeOperations(c.newExtensionOperations(s), c.newPubSub(s).newOperations(s), operations{
			hashSet: c.setKey, hashGet: c.getKey, sortedSet: c.setSortedItem, sortedTop: c.getTopItems,
			queueCycle: func(r request) error { return c.runQueueCycle(r, false) },
		}),
		withWait: {hashSet: c.setAndWaitForOne},
	}
	s.checkReplicas = func() error { return c.setAndWait(request{key: "marker"}, nodeCount-1) }
	s.measureLiveBytes = c.getUsedMemory
	if err := s.waitUntil(s.checkReplicas); err != nil {
		return err
	}
	return c.Do(callContext, c.B().XgroupCreate().Key(stream).Group(group).Id("$").Mkstream().Build()).Error()
}

func dialValkey(s *system) (c valkeyClient, err error) {
	err = s.waitUntil(func() (err error) {
		c.Client, err = vk.NewClient(vk.ClientOption{InitAddress: []string{testutil.FormatLoopbackAddr(s.port)}, DisableCache: true, DisableRetry: true})
		return err
	})
	if err == nil {
		s.addCleanup(c.Close)
	}
	return c, err
}

func (c valkeyClient) setAndWaitForOne(r request) error { return c.setAndWait(r, 1) }

func (c valkeyClient) buildSetCommand(r request) vk.Completed {
	return c.B().Set().Key(r.key).Value(r.value).Ex(ttl).Build()
}

func (c valkeyClient) setKey(r request) error { return c.Do(callContext, c.buildSetCommand(r)).Error() }

// setAndWait sends both commands at once, on one connection.
func (c valkeyClient) setAndWait(r request, replicas int64) error {
	replies := c.DoMulti(callContext, c.buildSetCommand(r), c.B().Wait().Numreplicas(replicas).Timeout(5000).Build())
	acknowledged, err := replies[1].AsInt64()
	return checkCount(cmp.Or(replies[0].Error(), err), "replicas", int(min(acknowledged, replicas)), int(replicas))
}

func (c valkeyClient) getKey(r request) error {
	value, err := c.Do(callContext, c.B().Get().Key(r.key).Build()).ToString()
	return checkCount(err, "bytes", len(value), len(r.value))
}

func (c valkeyClient) setSortedItem(r request) error {
	replies := c.DoMulti(callContext,
		c.B().Zadd().Key(scores).ScoreMember().ScoreMember(r.score, r.key).Build(),
		c.B().Hsetex().Key(values).Ex(int64(ttl.Seconds())).Fields().Numfields(1).FieldValue().FieldValue(r.key, r.value).Build())
	return cmp.Or(replies[0].Error(), replies[1].Error())
}

func (c valkeyClient) getTopItems(request) error {
	items, err := c.fetchPage(0, topItems-1)
	return checkCount(err, "items", items, topItems)
}

// fetchPage fetches the scores and values between two ranks, and counts them.
func (c valkeyClient) fetchPage(first, last int) (int, error) {
	ranked, err := c.Do(callContext, c.B().Zrange().Key(scores).Min(strconv.Itoa(first)).Max(strconv.Itoa(last)).Rev().Withscores().Build()).AsZScores()
	if err != nil {
		return 0, err
	}
	keys := make([]string, len(ranked))
	for i, entry := range ranked {
		keys[i] = entry.Member
	}
	found, err := c.Do(callContext, c.B().Hmget().Key(values).Field(keys...).Build()).AsStrSlice()
	return len(found), err
}

func (c valkeyClient) addToQueue(r request) (id string, err error) {
	return c.Do(callContext, c.B().Xadd().Key(stream).Id("*").FieldValue().FieldValue("v", r.value).Build()).ToString()
}

func (c valkeyClient) runQueueCycle(r request, extend bool) error {
	if _, err := c.addToQueue(r); err != nil {
		return err
	}
	read, err := c.Do(callContext, c.B().Xreadgroup().Group(group, "reader").Count(1).Streams().Key(stream).Id(">").Build()).AsXReadSlices()
	if err := checkCount(err, "items", len(read[stream]), 1); err != nil {
		return err
	}
	id := read[stream][0].ID
	if extend {
		if err := c.Do(callContext, c.B().Xclaim().Key(stream).Group(group).Consumer("reader").MinIdleTime("0").Id(id).Justid().Build()).Error(); err != nil {
			return err
		}
	}
	replies := c.DoMulti(callContext, c.B().Xack().Key(stream).Group(group).Id(id).Build(), c.B().Xdel().Key(stream).Id(id).Build())
	return cmp.Or(replies[0].Error(), replies[1].Error())
}

func (c valkeyClient) getUsedMemory() (bytes float64, err error) {
	info, err := c.Do(callContext, c.B().Info().Section("memory").Build()).ToString()
	if err != nil {
		return 0, err
	}
	_, field, _ := strings.Cut(info, "used_memory:")
	_, err = fmt.Sscan(field, &bytes)
	return bytes, err
}

const channel = "changes"

func (c valkeyClient) newExtensionOperations(s *system) operations {
	return mergeOperations(newWatchOperations(s, c.newSubscription(s), c.setAndPublish), operations{
		hashIncrement: func(r request) error {
			return c.Do(callContext, c.B().Hincrby().Key(counters).Field(r.key).Increment(1).Build()).Error()
		},
		hashGetBatch: func(r request) error {
			found, err := c.Do(callContext, c.B().Mget().Key(r.page...).Build()).AsStrSlice()
			return checkCount(err, "items", len(found), pageItems)
		},
		hashSetBatch: func(r request) error {
			set := c.B().Mset().KeyValue()
			for _, key := range r.page {
				set = set.KeyValue(key, r.value)
			}
			return c.Do(callContext, set.Build()).Error()
		},
		sortedIncrement: func(r request) error {
			return c.Do(callContext, c.B().Zincrby().Key(scores).Increment(1).Member(r.key).Build()).Error()
		},
		sortedRank: func(r request) error { return discardResult(c.getRank(r)) },
		sortedAround: func(r request) error {
			rank, err := c.getRank(r)
			if err != nil {
				return err
			}
			items, err := c.fetchPage(max(0, rank-pageItems/2), rank+pageItems/2)
			return checkNeighborCount(err, items)
		},
		lockCycle: c.runLockCycle,
		queueCancel: func(r request) error {
			id, err := c.addToQueue(r)
			if err != nil {
				return err
			}
			removed, err := c.Do(callContext, c.B().Xdel().Key(stream).Id(id).Build()).AsInt64()
			return checkCount(err, "items", int(removed), 1)
		},
		queueExtend: func(r request) error { return c.runQueueCycle(r, true) },
	})
}

func (c valkeyClient) getRank(r request) (int, error) {
	rank, err := c.Do(callContext, c.B().Zrevrank().Key(scores).Member(r.key).Build()).AsInt64()
	return int(rank), err
}

func (c valkeyClient) runLockCycle(r request) error {
	key, owner := locks+":"+r.ownKey, strconv.Itoa(r.caller)
	if err := c.Do(callContext, c.B().Set().Key(key).Value(owner).Nx().ExSeconds(30).Build()).Error(); err != nil {
		return err
	}
	freed, err := c.Do(callContext, c.B().Arbitrary("DELIFEQ").Keys(key).Args(owner).Build()).AsInt64()
	return checkCount(err, "locks", int(freed), 1)
}

// setAndPublish sends the key and the value, as a change has them.
func (c valkeyClient) setAndPublish(r request) error {
	replies := c.DoMulti(callContext, c.buildSetCommand(r), c.B().Publish().Channel(channel).Message(r.key+" "+r.value).Build())
	return cmp.Or(replies[0].Error(), replies[1].Error())
}

func (c valkeyClient) newSubscription(s *system) feed {
	return func(seen func(string)) error {
		own, release := c.Dedicate()
		defer release()
		ended := own.SetPubSubHooks(vk.PubSubHooks{
			OnSubscription: func(vk.PubSubSubscription) { seen("") },
			OnMessage: func(m vk.PubSubMessage) {
				key, _, _ := strings.Cut(m.Message, " ")
				seen(key)
			},
		})
		if err := own.Do(s.ctx, own.B().Subscribe().Channel(channel).Build()).Error(); err != nil {
			return err
		}
		return <-ended
	}
}
