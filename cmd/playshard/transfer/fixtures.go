package transfer

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/playshard/playshard/client"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	fixtureExtension = ".jsonl"
	fixtureLayout    = "a fixture is KIND/NAME.jsonl, where KIND is hashmap, sortedmap, queue, datastore or ordered"
)

var kindsByDirectory = map[string]pb.Kind{
	"hashmap": pb.Kind_HASH_MAP, "sortedmap": pb.Kind_SORTED_MAP, "queue": pb.Kind_QUEUE,
	"datastore": pb.Kind_DATA_STORE, "ordered": pb.Kind_ORDERED_DATA_STORE,
}

// Fixture is a file for one structure or data store of a universe that has the default limits.
type Fixture struct {
	Path string
	kind pb.Kind
	name string
}

// ListFixtures returns the files of a fixture directory. It rejects any other file that could be meant as one.
func ListFixtures(directory string) (fixtures []Fixture, err error) {
	entries, err := readVisibleEntries(directory)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(directory, entry)
		kind, isKnown := kindsByDirectory[strings.ToLower(entry)]
		if !isKnown {
			return nil, fmt.Errorf("%s is not a directory of fixtures; %s", path, fixtureLayout)
		}
		files, err := readVisibleEntries(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			fixture, err := newFixture(filepath.Join(path, file), kind)
			if err != nil {
				return nil, err
			}
			fixtures = append(fixtures, fixture)
		}
	}
	if len(fixtures) == 0 {
		return nil, fmt.Errorf("%s holds no fixture; %s", directory, fixtureLayout)
	}
	return fixtures, nil
}

// readVisibleEntries returns the names in a directory, except hidden files and Markdown notes.
func readVisibleEntries(directory string) (names []string, err error) {
	entries, err := os.ReadDir(directory)
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && !strings.EqualFold(filepath.Ext(name), ".md") {
			names = append(names, name)
		}
	}
	return names, err
}

func newFixture(path string, kind pb.Kind) (Fixture, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Fixture{}, err
	}
	extension := filepath.Ext(path)
	if !info.Mode().IsRegular() || !strings.EqualFold(extension, fixtureExtension) {
		return Fixture{}, fmt.Errorf("%s is not a %s file; %s", path, fixtureExtension, fixtureLayout)
	}
	name, err := url.PathUnescape(strings.TrimSuffix(filepath.Base(path), extension))
	if err != nil {
		return Fixture{}, fmt.Errorf("%s: the name has an %w; write a percent sign as %%25", path, err)
	}
	return Fixture{Path: path, kind: kind, name: name}, nil
}

// CheckFixtures is Check for each fixture. quota may be nil.
func CheckFixtures(ctx context.Context, fixtures []Fixture, universe int64, quota *MemoryQuota) error {
	_, err := visitFixtures(ctx, fixtures, Store{Universe: universe, MemoryQuota: quota}, Check)
	return err
}

// ImportFixtures is Import for each fixture, with no bound on the rate. It returns the number of lines.
func ImportFixtures(ctx context.Context, fixtures []Fixture, universe int64, c *client.Client) (int64, error) {
	return visitFixtures(ctx, fixtures, Store{Universe: universe, Client: c, Progress: func(int64) {}}, Import)
}

func visitFixtures(ctx context.Context, fixtures []Fixture, store Store, visit func(context.Context, *Store, io.Reader, int) (int64, error)) (total int64, err error) {
	store.Limits = pb.DefaultLimits()
	store.Sizes = store.Limits.DataSizes()
	for _, fixture := range fixtures {
		file, err := os.Open(fixture.Path)
		if err != nil {
			return total, err
		}
		store.Kind, store.Name = fixture.kind, fixture.name
		count, err := visit(ctx, &store, file, 1)
		_ = file.Close() // It was only read.
		if total += count; err != nil {
			return total, fmt.Errorf("%s: %w", fixture.Path, err)
		}
	}
	return total, nil
}
