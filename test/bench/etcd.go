package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	etcdpb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/playshard/playshard/test/testutil"
)

// etcdClient has the leader first, so that a lone caller saves a hop as it does with Playshard.
type etcdClient struct {
	members []etcdpb.KVClient
	gateway *httpClient
	// lease gives every key its TTL. A lease for each would double etcd's writes.
	lease int64
}

func startEtcd(s *system, p programs) error {
	formatPeerURL := func(i int) string { return "http://" + testutil.FormatLoopbackAddr(s.port+nodeCount+i) }
	var peers, addrs []string
	for i := range nodeCount {
		peers, addrs = append(peers, fmt.Sprintf("e%d=%s", i, formatPeerURL(i))), append(addrs, testutil.FormatLoopbackAddr(s.port+i))
	}
	for i, addr := range addrs {
		name := "e" + strconv.Itoa(i)
		if err := s.startServer(os.Kill, p.etcd, "--name", name, "--data-dir", filepath.Join(s.dir, name),
			"--listen-client-urls", "http://"+addr, "--advertise-client-urls", "http://"+addr,
			"--listen-peer-urls", formatPeerURL(i), "--initial-advertise-peer-urls", formatPeerURL(i), "--initial-cluster", strings.Join(peers, ","),
			"--unsafe-no-fsync="+strconv.FormatBool(!s.fsync), "--quota-backend-bytes", strconv.Itoa(8<<30), "--log-level", "error"); err != nil {
			return err
		}
	}
	return connectEtcd(s, addrs)
}

func connectEtcd(s *system, addrs []string) error {
	conns := make([]*grpc.ClientConn, len(addrs))
	for i, addr := range addrs {
		var err error
		if conns[i], err = s.dial(addr); err != nil {
			return err
		}
	}
	var leader int
	if err := s.waitUntil(func() (err error) {
		leader, err = findEtcdLeader(s.ctx, conns)
		return err
	}); err != nil {
		return err
	}
	conns[0], conns[leader], addrs[0], addrs[leader] = conns[leader], conns[0], addrs[leader], addrs[0]
	// The lease outlasts any run, since a put does not renew it.
	lease, err := etcdpb.NewLeaseClient(conns[0]).LeaseGrant(s.ctx, &etcdpb.LeaseGrantRequest{TTL: int64(24 * ttl.Seconds())})
	if err != nil {
		return err
	}
	c := &etcdClient{gateway: newHTTPClient(s, http.Header{"Content-Type": {"application/json"}}, addrs), lease: lease.ID}
	for _, conn := range conns {
		c.members = append(c.members, etcdpb.NewKVClient(conn))
	}
	s.apis = map[apiKind]operations{
		unary: {hashSet: c.newPut(c.lease), hashGet: c.getKey, dataSet: c.newPut(0), dataGet: c.getKey},
		rest:  {hashSet: c.putJSON, hashGet: c.getJSON},
	}
	s.checkReplicas = c.checkReplicas
	return s.waitUntil(s.checkReplicas)
}

func findEtcdLeader(ctx context.Context, conns []*grpc.ClientConn) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for i, conn := range conns {
		status, err := etcdpb.NewMaintenanceClient(conn).Status(ctx, &etcdpb.StatusRequest{})
		if err != nil || status.Leader == status.Header.MemberId {
			return i, err
		}
	}
	return 0, errors.New("no member leads")
}

// checkReplicas relies on a linearizable read, which waits until its member has applied every write.
func (c *etcdClient) checkReplicas() error {
	for _, member := range c.members {
		if _, err := member.Range(callContext, &etcdpb.RangeRequest{Key: []byte("marker")}); err != nil {
			return err
		}
	}
	return nil
}

// newPut takes 0 for no lease.
func (c *etcdClient) newPut(lease int64) call {
	return func(r request) error {
		return discardResult(c.members[r.caller%nodeCount].Put(callContext, &etcdpb.PutRequest{Key: []byte(r.key), Value: []byte(r.value), Lease: lease}))
	}
}

func (c *etcdClient) getKey(r request) error {
	decoded, err := c.members[r.caller%nodeCount].Range(callContext, &etcdpb.RangeRequest{Key: []byte(r.key)})
	return checkCount(err, "items", len(decoded.GetKvs()), 1)
}

func (c *etcdClient) putJSON(r request) error {
	body := `{"key":"` + encodeBase64(r.key) + `","value":"` + encodeBase64(r.value) + `","lease":"` + strconv.FormatInt(c.lease, 10) + `"}`
	return c.gateway.sendRequest(r.caller, http.MethodPost, "/v3/kv/put", body)
}

func (c *etcdClient) getJSON(r request) error {
	return c.gateway.checkFieldCount("value", 1, r.caller, http.MethodPost, "/v3/kv/range", `{"key":"`+encodeBase64(r.key)+`"}`)
}

func encodeBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
