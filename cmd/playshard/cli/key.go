package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/playshard/playshard/cmd/playshard/settings"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// gamePermissions are what a game server needs, and what a new key gets by default.
var gamePermissions = []pb.Permission{
	pb.PermitHashMapRead, pb.PermitHashMapWrite, pb.PermitSortedMapRead, pb.PermitSortedMapWrite,
	pb.PermitQueueAdd, pb.PermitQueueDequeue, pb.PermitQueueDiscard, pb.PermitReportPlayers,
	pb.PermitStoreList, pb.PermitStoreCreate, pb.PermitEntryList, pb.PermitEntryCreate, pb.PermitEntryRead, pb.PermitEntryUpdate,
	pb.PermitEntryDelete, pb.PermitVersionList, pb.PermitVersionRead, pb.PermitOrderedRead, pb.PermitOrderedWrite,
	pb.PermitPublish, pb.PermitSubscribe,
}

func newKeyCommand() *cobra.Command {
	return newCommandGroup("key", "Manage API keys", newKeyCreateCommand(), newKeyListCommand(), newKeyRevokeCommand())
}

func newKeyCreateCommand() *cobra.Command {
	key := &pb.ApiKey{}
	var lifetime time.Duration
	cmd := newControlCommand("create NAME", "Create an API key, and show its secret once", func(ctx context.Context, a *controlCall) error {
		key.Name = a.args[0]
		applyKeyDefaults(key)
		if lifetime != 0 { // It counts from the cluster time, since this machine's clock may be wrong.
			placement, err := a.store.GetPlacement(ctx, &pb.GetPlacementRequest{})
			if err != nil {
				return err
			}
			key.ExpiresAtMs = placement.NowMs + lifetime.Milliseconds()
		}
		created, err := a.control.CreateKey(ctx, &pb.CreateKeyRequest{Key: key})
		if err != nil {
			return err
		}
		a.printNote("Created the key %s. Keep its secret, which cannot be shown again:", created.Key.GetId())
		return a.printLine(convertMessage(created), "%s", created.Secret)
	})
	cmd.Long = cmd.Short + ".\n\nBy default the key has what a game server of universe 1 needs: the permissions marked *.\n"
	for _, p := range pb.Permissions() {
		marker := " "
		if slices.Contains(gamePermissions, p) {
			marker = "*"
		}
		cmd.Long += fmt.Sprintf("\n  %s %s", marker, p)
	}
	addKeyFlags(cmd, key, &lifetime)
	return cmd
}

func addKeyFlags(cmd *cobra.Command, key *pb.ApiKey, lifetime *time.Duration) {
	flags := cmd.Flags()
	flags.BoolVar(&key.Admin, "admin", false, "allow everything, in every universe")
	flags.Int64SliceVar(&key.Universes, "universe", nil, "a universe that the key reaches; repeat for more (default 1)")
	flags.Lookup("universe").DefValue = "" // Or the help would add "(default [])".
	flags.BoolVar(&key.AllUniverses, "all-universes", false, "reach every universe")
	flags.StringSliceVar(&key.Permissions, "permission", nil, "a permission to give; repeat for more")
	flags.StringArrayVar(&key.DataStores, "data-store", nil, "a standard data store that the key reaches; repeat for more (default all). It does not limit ordered or memory stores")
	flags.StringSliceVar(&key.Cidrs, "cidr", nil, "a range of addresses that may use the key; repeat for more (default any)")
	addParsedFlag(cmd, "expires-in", "duration", "lifetime, such as 12h or 90d (default no end)", func(text string) (err error) {
		if *lifetime, err = settings.ParseDuration(text); err == nil && *lifetime <= 0 {
			return errors.New("give a duration above zero")
		}
		return err
	})
	cmd.MarkFlagsMutuallyExclusive("admin", "all-universes", "universe")
	cmd.MarkFlagsMutuallyExclusive("admin", "permission")
	cmd.MarkFlagsMutuallyExclusive("admin", "data-store")
	// An unset shell variable must not turn into the defaults, which allow more.
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if flags.Changed("permission") && len(key.Permissions) == 0 || flags.Changed("cidr") && len(key.Cidrs) == 0 {
			return errors.New("--permission and --cidr cannot be empty")
		}
		return nil
	}
}

func applyKeyDefaults(key *pb.ApiKey) {
	if key.Admin {
		return
	}
	if len(key.Universes) == 0 && !key.AllUniverses {
		key.Universes = []int64{1}
	}
	if len(key.Permissions) == 0 {
		for _, p := range gamePermissions {
			key.Permissions = append(key.Permissions, string(p))
		}
	}
}

func newKeyListCommand() *cobra.Command {
	return newControlCommand("list", "List the API keys, without their secrets", func(ctx context.Context, a *controlCall) error {
		list, err := a.control.ListKeys(ctx, &pb.ListKeysRequest{})
		if err != nil {
			return err
		}
		rows := [][]string{{"ID", "NAME", "UNIVERSES", "EXPIRES", "ADDRESSES", "PERMISSIONS", "DATA STORES"}}
		for _, key := range list.Keys {
			rows = append(rows, buildKeyRow(key))
		}
		return a.printTables(convertMessage(list), rows)
	})
}

func buildKeyRow(key *pb.ApiKey) []string {
	var universes []string
	for _, id := range key.Universes {
		universes = append(universes, fmt.Sprint(id))
	}
	permissions := key.Permissions
	if key.Admin || key.AllUniverses {
		universes = []string{"all"}
	}
	if key.Admin {
		permissions = []string{"admin"}
	}
	return []string{
		key.Id, key.Name, formatList(universes, "-"), formatTime(key.ExpiresAtMs), formatList(key.Cidrs, "any"),
		formatList(permissions, "-"), formatList(key.DataStores, "any"),
	}
}

func newKeyRevokeCommand() *cobra.Command {
	return newControlCommand("revoke KEY", "Revoke an API key by its id or its name, on open streams too", func(ctx context.Context, a *controlCall) error {
		list, err := a.control.ListKeys(ctx, &pb.ListKeysRequest{})
		if err != nil {
			return err
		}
		id, err := findKeyID(list.Keys, a.args[0])
		if err != nil {
			return err
		}
		if _, err := a.control.RevokeKey(ctx, &pb.RevokeKeyRequest{Id: id}); err != nil {
			return err
		}
		return a.printLine(object{"revoked": id}, "Revoked the key %s.", id)
	})
}

// findKeyID returns the id of the key that has idOrName as its id or, failing that, as its name.
func findKeyID(keys []*pb.ApiKey, idOrName string) (string, error) {
	if idOrName == "" { // An unset shell variable must not match a key without a name.
		return "", errors.New("KEY is empty; give the id or the name of an API key")
	}
	var namedIDs []string
	for _, key := range keys {
		if key.Id == idOrName {
			return key.Id, nil
		}
		if key.Name == idOrName {
			namedIDs = append(namedIDs, key.Id)
		}
	}
	switch len(namedIDs) {
	case 0:
		return "", pb.Errorf(pb.Status_NoItemFound, pb.Cause_NO_CAUSE, "no API key has the id or the name %q; see `playshard key list`", idOrName)
	case 1:
		return namedIDs[0], nil
	default:
		return "", fmt.Errorf("%d API keys have the name %q; give one of their ids: %s", len(namedIDs), idOrName, strings.Join(namedIDs, ", "))
	}
}
