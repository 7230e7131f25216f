package playshardv1

import "google.golang.org/protobuf/proto"

// DefaultLimits returns Roblox's limits.
func DefaultLimits() *Limits {
	const day = 24 * 60 * 60
	return &Limits{
		UniverseBaseUnits:           proto.Int64(1_000),
		UniverseUnitsPerUser:        proto.Int64(120),
		MemoryBaseBytes:             proto.Int64(64 << 10),
		MemoryBytesPerThousandUsers: proto.Int64(1_228_800),
		LookbackSeconds:             proto.Int64(8 * day),
		StructureUnits:              proto.Int64(100_000),
		PartitionUnits:              proto.Int64(30_000),
		KeyWriteUnits:               proto.Int64(5_000),
		KeyReadUnits:                proto.Int64(15_000),
		StructureItems:              proto.Int64(1_000_000),
		StructureBytes:              proto.Int64(100 << 20),
		ValueBytes:                  proto.Int64(32 << 10),
		NameChars:                   proto.Int64(128),
		KeyChars:                    proto.Int64(128),
		SortKeyChars:                proto.Int64(128),
		ExpirationSeconds:           proto.Int64(45 * day),
		PageItems:                   proto.Int64(200),
		ReadItems:                   proto.Int64(100),
		ListPartitions:              proto.Int64(512),
		ListPagePartitions:          proto.Int64(24),

		DataBaseRequests:       proto.Int64(300),
		StandardReadsPerUser:   proto.Int64(40),
		StandardWritesPerUser:  proto.Int64(20),
		StandardListsPerUser:   proto.Int64(2),
		StandardRemovesPerUser: proto.Int64(40),
		OrderedReadsPerUser:    proto.Int64(40),
		OrderedWritesPerUser:   proto.Int64(20),
		OrderedListsPerUser:    proto.Int64(2),
		OrderedRemovesPerUser:  proto.Int64(40),
		DataPartitionRequests:  proto.Int64(30_000),
		DataKeyReadBytes:       proto.Int64(25 << 20),
		DataKeyWriteBytes:      proto.Int64(4 << 20),
		StorageBaseBytes:       proto.Int64(500 << 20),
		StorageBytesPerUser:    proto.Int64(1 << 20),
		DataValueBytes:         proto.Int64(4 << 20),
		DataNameBytes:          proto.Int64(50),
		DataKeyBytes:           proto.Int64(50),
		MetadataBytes:          proto.Int64(300),
		MetadataKeyBytes:       proto.Int64(50),
		MetadataValueBytes:     proto.Int64(250),
		EntryUserIds:           proto.Int64(4),
		BatchGetKeys:           proto.Int64(100),
		V1Requests:             proto.Int64(300),
		V1ReadBytes:            proto.Int64(20 << 20),
		V1WriteBytes:           proto.Int64(10 << 20),
		SnapshotRequests:       proto.Int64(60),

		TopicChars:                proto.Int64(80),
		MessageBytes:              proto.Int64(1 << 10),
		TopicBaseMessages:         proto.Int64(40),
		TopicMessagesPerServer:    proto.Int64(80),
		UniverseBaseMessages:      proto.Int64(400),
		UniverseMessagesPerServer: proto.Int64(200),

		UsersPerServer:               proto.Int64(50),
		ServerBasePublishes:          proto.Int64(600),
		ServerPublishesPerPlayer:     proto.Int64(240),
		ServerSubscribeCalls:         proto.Int64(240),
		ServerBaseSubscriptions:      proto.Int64(20),
		ServerSubscriptionsPerPlayer: proto.Int64(8),

		MemoryRequestsPriceMicros:  proto.Int64(3_000),
		MemoryStoragePriceMicros:   proto.Int64(100_000),
		StandardReadsPriceMicros:   proto.Int64(80_000),
		StandardWritesPriceMicros:  proto.Int64(800_000),
		StandardListsPriceMicros:   proto.Int64(600_000),
		StandardRemovesPriceMicros: proto.Int64(800_000),
		OrderedReadsPriceMicros:    proto.Int64(80_000),
		OrderedWritesPriceMicros:   proto.Int64(250_000),
		OrderedListsPriceMicros:    proto.Int64(320_000),
		OrderedRemovesPriceMicros:  proto.Int64(250_000),
		DataStoragePriceMicros:     proto.Int64(120_000),
	}
}

// Limits returns the effective limits: the defaults with the universe's overrides.
func (u *Universe) Limits() *Limits {
	limits := DefaultLimits()
	proto.Merge(limits, u.GetOverrides())
	return limits
}

// Quota returns the quota of one scope.
func (u *Universe) Quota(scope Scope) *Quota {
	if scope == Scope_TEST {
		return u.GetTest()
	}
	return u.GetLive()
}

// QuotaFor returns the quota for a number of concurrent users. Memory follows their peak.
func (l *Limits) QuotaFor(users, peakUsers int64) *Quota {
	quota := &Quota{
		RequestUnits: l.GetUniverseBaseUnits() + l.GetUniverseUnitsPerUser()*users,
		MemoryBytes:  l.GetMemoryBaseBytes() + l.GetMemoryBytesPerThousandUsers()*peakUsers/1000,
	}
	if l.RequestQuotaUnits != nil {
		quota.RequestUnits = *l.RequestQuotaUnits
	}
	if l.MemoryQuotaBytes != nil {
		quota.MemoryBytes = *l.MemoryQuotaBytes
	}
	return quota
}

// StorageQuotaFor returns the data stores' storage limit in bytes, for a number of lifetime users.
func (l *Limits) StorageQuotaFor(lifetimeUsers int64) int64 {
	if l.StorageQuotaBytes != nil {
		return *l.StorageQuotaBytes
	}
	return l.GetStorageBaseBytes() + l.GetStorageBytesPerUser()*lifetimeUsers
}
