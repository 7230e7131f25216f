package opencloud

import pb "github.com/playshard/playshard/proto/playshard/v1"

// The page sizes of v2. A larger one is lowered, though a listing of keys may be longer.
const (
	defaultDataPage = 10
	maxDataPage     = 100
)

type dataStore struct {
	Path       string `json:"path"`
	ID         string `json:"id"`
	CreateTime string `json:"createTime"`
	State      string `json:"state"`
	ExpireTime string `json:"expireTime,omitempty"`
}

type storePage struct {
	DataStores    []dataStore `json:"dataStores"`
	NextPageToken string      `json:"nextPageToken,omitempty"`
}

type snapshotResult struct {
	NewSnapshotTaken   bool   `json:"newSnapshotTaken"`
	LatestSnapshotTime string `json:"latestSnapshotTime"`
}

func listStores(r *dataRequest) any {
	page := r.listStores(&pb.ListStoresRequest{
		Prefix: r.parsePrefixFilter(), ShowDeleted: r.parseBoolParam("showDeleted"),
		Count: r.parsePageSize("maxPageSize", defaultDataPage, maxDataPage), PageToken: r.getPageToken(),
	})
	return storePage{mapSlice(page.GetStores(), r.buildStore), page.GetNextPageToken()}
}

func deleteStore(r *dataRequest) any {
	store := &pb.StoreRequest{Universe: r.universe, Store: r.name}
	return r.buildStore(r.executeCall(&pb.DataCall{Request: &pb.DataCall_DeleteStore{DeleteStore: store}}).GetStore())
}

func undeleteStore(r *dataRequest) any {
	store := &pb.StoreRequest{Universe: r.universe, Store: r.name}
	return r.buildStore(r.executeCall(&pb.DataCall{Request: &pb.DataCall_UndeleteStore{UndeleteStore: store}}).GetStore())
}

func takeSnapshot(r *dataRequest) any {
	response := r.executeCall(&pb.DataCall{Request: &pb.DataCall_Snapshot{Snapshot: &pb.SnapshotRequest{Universe: r.universe}}}).GetSnapshot()
	return snapshotResult{response.GetTaken(), formatExactTime(response.GetLatestAtMs())}
}

func (r *dataRequest) buildStore(store *pb.Store) dataStore {
	out := dataStore{
		Path: escapeSuffix(r.formatStorePath(store.GetName())), ID: store.GetName(),
		CreateTime: formatExactTime(store.GetCreatedAtMs()), State: formatState(store.GetExpiresAtMs() != 0),
	}
	if store.GetExpiresAtMs() != 0 {
		out.ExpireTime = formatExactTime(store.ExpiresAtMs)
	}
	return out
}

func formatState(deleted bool) string {
	if deleted {
		return "DELETED"
	}
	return "ACTIVE"
}
