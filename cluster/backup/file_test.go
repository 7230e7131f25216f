package backup

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func newSampleParts() []*pb.BackupPart {
	return []*pb.BackupPart{
		{Part: &pb.BackupPart_Header{Header: &pb.BackupHeader{Id: "id", Universes: []*pb.Universe{{Id: 1}}, Items: 1}}},
		{Part: &pb.BackupPart_Items{Items: &pb.BackupItems{Runs: []*pb.BackupItems_Run{
			{Universe: 1, Name: "m", Items: []*pb.Item{{Key: "k", Value: `{"a":1}`, ExpiresAtMs: 5}}},
		}}}},
		{Part: &pb.BackupPart_End{End: &pb.BackupEnd{}}},
	}
}

func encodeParts(parts []*pb.BackupPart) ([]byte, error) {
	var file bytes.Buffer
	err := Write(&file, func(yield func(*pb.BackupPart, error) bool) {
		for _, part := range parts {
			if !yield(part, nil) {
				return
			}
		}
	})
	return file.Bytes(), err
}

func verifyFile(file []byte) error {
	_, err := Verify(bytes.NewReader(file))
	return err
}

func TestReadReturnsWrittenParts(t *testing.T) {
	file, err := encodeParts(newSampleParts())
	require.NoError(t, err)
	var parts []*pb.BackupPart
	for part, err := range Read(bytes.NewReader(file)) {
		require.NoError(t, err)
		parts = append(parts, part)
	}
	assert.True(t, slices.EqualFunc(newSampleParts(), parts, func(a, b *pb.BackupPart) bool { return proto.Equal(a, b) }))
}

func TestVerifyRejectsEveryTruncationAndBitFlip(t *testing.T) {
	file, err := encodeParts(newSampleParts())
	require.NoError(t, err)
	for i := range file {
		require.Error(t, verifyFile(file[:i]), "cut at %d", i)
		for bit := range 8 {
			flipped := bytes.Clone(file)
			flipped[i] ^= 1 << bit
			require.Error(t, verifyFile(flipped), "bit %d of byte %d", bit, i)
		}
	}
	require.ErrorContains(t, verifyFile(append(bytes.Clone(file), 0)), "something follows its end")
	file[len(magic)+3]++
	require.ErrorContains(t, verifyFile(file), "has format 3, and this build of Playshard reads formats 1 to 2")
}

func TestDataStoreRecordsAreChecked(t *testing.T) {
	for expected, corrupt := range map[string]func(*pb.DataRecord){
		"":                    func(*pb.DataRecord) {},
		"which is not listed": func(r *pb.DataRecord) { r.Universe = 2 },
		"it needs a key":      func(r *pb.DataRecord) { r.Key = "" },
		"records come to":     func(r *pb.DataRecord) { r.Key = strings.Repeat("k", maxDataBytes) },
	} {
		parts := newSampleParts()
		record := &pb.DataRecord{Universe: 1, Store: "s", Scope: "global", Key: "k", Content: &pb.DataRecord_Ordered{Ordered: &pb.OrderedEntry{Version: 1}}}
		corrupt(record)
		parts[0].GetHeader().Items++
		parts[1].GetItems().Data = []*pb.DataRecord{record}
		if _, err := encodeParts(parts); expected == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, expected)
		}
	}
}

func TestWriteRejectsInvalidParts(t *testing.T) {
	for name, corrupt := range map[string]func(*pb.BackupHeader, *pb.BackupItems_Run){
		"no id":          func(h *pb.BackupHeader, _ *pb.BackupItems_Run) { h.Id = "" },
		"last version":   func(h *pb.BackupHeader, _ *pb.BackupItems_Run) { h.LastVersion = math.MaxUint64 },
		"missing item":   func(h *pb.BackupHeader, _ *pb.BackupItems_Run) { h.Items++ },
		"empty key":      func(h *pb.BackupHeader, _ *pb.BackupItems_Run) { h.Keys = []*pb.BackupHeader_Key{{}} },
		"other universe": func(_ *pb.BackupHeader, r *pb.BackupItems_Run) { r.Universe = 2 },
		"scope":          func(_ *pb.BackupHeader, r *pb.BackupItems_Run) { r.Scope = 2 },
		"kind":           func(_ *pb.BackupHeader, r *pb.BackupItems_Run) { r.Kind = 3 },
		"not JSON":       func(_ *pb.BackupHeader, r *pb.BackupItems_Run) { r.Items[0].Value = "{" },
		"priority":       func(_ *pb.BackupHeader, r *pb.BackupItems_Run) { r.Items[0].Priority = math.NaN() },
		"deadline":       func(_ *pb.BackupHeader, r *pb.BackupItems_Run) { r.Items[0].ExpiresAtMs = math.MaxInt64 },
		"too large":      func(_ *pb.BackupHeader, r *pb.BackupItems_Run) { r.Items[0].Value = strings.Repeat("1", maxLoadBytes) },
	} {
		parts := newSampleParts()
		corrupt(parts[0].GetHeader(), parts[1].GetItems().Runs[0])
		_, err := encodeParts(parts)
		require.ErrorContains(t, err, "the backup is damaged", name)
	}
	_, err := encodeParts(newSampleParts()[1:])
	require.ErrorContains(t, err, "out of order")
	_, err = encodeParts(newSampleParts()[:2])
	require.ErrorIs(t, err, errTruncated)
}
