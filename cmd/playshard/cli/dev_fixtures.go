package cli

import (
	"context"
	"fmt"

	"github.com/playshard/playshard/client"
	"github.com/playshard/playshard/cluster/local"
	"github.com/playshard/playshard/cmd/playshard/transfer"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// devFixtures is the local.Seeder for dev's --fixtures.
type devFixtures struct {
	directory string
	users     int64
	limitsOff bool

	files []transfer.Fixture
	// loadedCount is the number of lines that Load has imported.
	loadedCount int64
}

func (f *devFixtures) Check(ctx context.Context) (err error) {
	var quota *transfer.MemoryQuota
	if !f.limitsOff {
		quota = &transfer.MemoryQuota{LimitBytes: pb.DefaultLimits().QuotaFor(f.users, f.users).MemoryBytes, Remedy: "raise --users or give --limits off"}
	}
	if f.files, err = transfer.ListFixtures(f.directory); err == nil {
		err = transfer.CheckFixtures(ctx, f.files, local.FirstUniverse, quota)
	}
	if err != nil {
		return fmt.Errorf("--fixtures: %w", err)
	}
	return nil
}

func (f *devFixtures) Load(ctx context.Context, info local.Info) error {
	c, err := client.Dial(ctx, client.Config{Addrs: []string{info.Nodes[0].GRPC}, APIKey: info.APIKey, Universe: local.FirstUniverse})
	if err != nil {
		return err
	}
	defer c.Close()
	f.loadedCount, err = transfer.ImportFixtures(ctx, f.files, local.FirstUniverse, c)
	return err
}
