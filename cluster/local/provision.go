package local

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/playshard/playshard/cluster/adminkey"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// FirstUniverse is the universe that a local cluster starts with.
const FirstUniverse = 1

// loadAdminKey returns the key that the cluster has, or is about to be created with.
func (w *workspace) loadAdminKey() (string, error) {
	if w.ClusterID == "" {
		return adminkey.LoadOrCreate(w.getPath(keyFile))
	}
	secret, err := adminkey.Read(w.getPath(keyFile))
	if err != nil {
		return "", fmt.Errorf("%w; put an admin key in that file, or add --fresh to start empty", err)
	}
	return secret, nil
}

// provisionCluster applies the run's flags to the ready cluster.
func (s *Supervisor) provisionCluster(ctx context.Context) error {
	conn, err := grpc.NewClient("passthrough:///"+s.nodes[0].addresses.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	control := pb.NewControlClient(conn)
	directory := s.workspace.scanDirectories().directory
	if secret := valueOr(s.cfg.APIKey, s.apiKey); secret != s.apiKey {
		if err := s.replaceKey(ctx, control, directory, secret); err != nil {
			return fmt.Errorf("cannot change the admin key: %w", pb.ErrorFrom(err))
		}
	}
	if s.cfg.Seeder != nil {
		if err := s.seedUniverse(ctx, control); err != nil {
			return err
		}
	}
	s.workspace.ClusterID = directory.GetLayout().GetClusterId()
	if err := s.workspace.saveSettings(); err != nil {
		return err
	}
	return s.provisionUniverse(ctx, control, s.cfg.LimitsOff)
}

// seedUniverse turns the limits off during the load, so that it is not throttled and spends no quota.
func (s *Supervisor) seedUniverse(ctx context.Context, control pb.ControlClient) error {
	if err := s.provisionUniverse(ctx, control, new(true)); err != nil {
		return err
	}
	if err := s.cfg.Seeder.Load(ctx, s.Info()); err != nil {
		return err
	}
	return s.provisionUniverse(ctx, control, new(valueOr(s.cfg.LimitsOff, false)))
}

func withKey(ctx context.Context, secret string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, pb.KeyHeader, secret)
}

// replaceKey revokes the old key last, so that the key file names a working one at every step.
func (s *Supervisor) replaceKey(ctx context.Context, control pb.ControlClient, directory *peerv1.Directory, secret string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if !findKeyBySecret(directory, secret).GetAdmin() {
		request := &pb.CreateKeyRequest{Key: &pb.ApiKey{Name: "admin", Admin: true}, Secret: secret}
		if _, err := control.CreateKey(withKey(ctx, s.apiKey), request); err != nil {
			return err
		}
	}
	if err := adminkey.Write(s.workspace.getPath(keyFile), secret); err != nil {
		return err
	}
	old := findKeyBySecret(directory, s.apiKey)
	s.apiKey = secret
	if old == nil {
		return nil
	}
	_, err := control.RevokeKey(withKey(ctx, secret), &pb.RevokeKeyRequest{Id: old.Id})
	return err
}

// findKeyBySecret returns the key that has a secret, or nil.
func findKeyBySecret(directory *peerv1.Directory, secret string) *pb.ApiKey {
	sum := sha256.Sum256([]byte(secret))
	for _, stored := range directory.GetKeys() {
		if bytes.Equal(stored.SecretSha256, sum[:]) {
			return stored.Key
		}
	}
	return nil
}

// provisionUniverse applies the flags to universe 1, and retries while the error is retryable, as during a
// leadership transfer.
func (s *Supervisor) provisionUniverse(ctx context.Context, control pb.ControlClient, limitsOff *bool) error {
	ctx, cancel := context.WithTimeout(withKey(ctx, s.apiKey), startTimeout)
	defer cancel()
	var failure *pb.Error
	_ = waitUntil(ctx, func() bool { // If it times out, failure says why.
		universe, err := s.applyFlags(ctx, control, limitsOff)
		if err != nil {
			failure = pb.ErrorFrom(err)
			return !failure.Retryable()
		}
		s.universe, failure = universe, nil
		return true
	})
	switch {
	case failure == nil:
		return nil
	case failure.Cause == pb.Cause_BAD_KEY:
		return fmt.Errorf("the key in %s no longer works; give an admin key with --api-key, or add --fresh to start empty", s.workspace.getPath(keyFile))
	}
	return fmt.Errorf("cannot set up universe %d: %w", FirstUniverse, failure)
}

// applyFlags changes only what was given, unless there is no universe to change.
func (s *Supervisor) applyFlags(ctx context.Context, control pb.ControlClient, limitsOff *bool) (*pb.Universe, error) {
	universe, err := control.UpdateUniverse(ctx, &pb.UpdateUniverseRequest{
		Universe: FirstUniverse, Users: s.cfg.Users, LifetimeUsers: s.cfg.Users, LimitsOff: limitsOff,
	})
	if err == nil || pb.ErrorFrom(err).Status != pb.Status_UnpublishedPlace {
		return universe, err
	}
	users := valueOr(s.cfg.Users, DefaultUsers)
	return control.CreateUniverse(ctx, &pb.CreateUniverseRequest{
		Universe: FirstUniverse, Users: users, LifetimeUsers: users, LimitsOff: valueOr(limitsOff, false),
	})
}
