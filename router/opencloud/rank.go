package opencloud

import (
	"encoding/json"
	"strconv"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

type ranking struct {
	Rank      int64     `json:"rank"`
	Size      int64     `json:"size"`
	FirstRank int64     `json:"firstRank,omitempty"`
	Items     []mapItem `json:"items"`
}

type sizeResponse struct {
	Size int64 `json:"size"`
}

func getSortedMapSize(r *request) any {
	size := &pb.SizeRequest{Universe: r.universe, Scope: r.scope, Name: r.name}
	return sizeResponse{r.executeCall(&pb.Call{Request: &pb.Call_SortedMapSize{SortedMapSize: size}}).GetSize().GetSize()}
}

func getRank(r *request) any {
	rankRequest := &pb.RankRequest{
		Universe: r.universe, Scope: r.scope, Name: r.name, Key: r.query.Get("id"),
		Descending: r.parseOrderBy(), Before: r.parseNeighbourCount("before"), After: r.parseNeighbourCount("after"),
	}
	if at := r.parseSortKeyParam(); at != nil {
		if rankRequest.At = (&pb.Bound{SortKey: at}); rankRequest.Key != "" {
			rankRequest.At.Key, rankRequest.Key = new(rankRequest.Key), ""
		}
	} else if rankRequest.Key == "" {
		r.rejectInvalidf("the id query parameter is required, unless a sort key is given")
	}
	ranked := r.executeCall(&pb.Call{Request: &pb.Call_SortedMapRank{SortedMapRank: rankRequest}}).GetRank()
	if ranked.GetRank() == 0 {
		r.recordError(pb.Errorf(pb.Status_NoItemFound, pb.Cause_NO_CAUSE, "the map has no such item"))
		return nil
	}
	items := mapSlice(ranked.Items, func(item *pb.Item) mapItem { return sortedMap.buildItem(r, item.Key, item) })
	return ranking{Rank: ranked.Rank, Size: ranked.Size, FirstRank: ranked.FirstRank, Items: items}
}

func (r *request) parseNeighbourCount(name string) int32 {
	text := r.query.Get(name)
	n, err := strconv.ParseInt(text, 10, 32)
	if text != "" && err != nil {
		r.rejectInvalidf("%s must be a number of items, not %s", name, quoteExcerpt(text))
	}
	return int32(n)
}

// parseSortKeyParam is parseSortKey for a query.
func (r *request) parseSortKeyParam() *pb.SortKey {
	number, text := r.query.Get("numericSortKey"), r.query.Get("stringSortKey")
	switch {
	case number != "" && text != "":
		r.rejectInvalidf("give numericSortKey or stringSortKey, not both")
	case number != "":
		return newNumberKey(r.decodeNumber("numericSortKey", json.RawMessage(number)))
	case text != "":
		return newTextKey(text)
	}
	return nil
}
