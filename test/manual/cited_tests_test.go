package manual

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	testDeclaration = regexp.MustCompile(`(?m)^func ((?:Test|Benchmark)\w+)\(`)
	testCitation    = regexp.MustCompile("`((?:Test|Benchmark)[A-Z]\\w+)`")
)

func TestCitedTestsExist(t *testing.T) {
	isDeclared := map[string]bool{}
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if name != "." && strings.HasPrefix(name, ".") && entry.IsDir() { // A running cluster changes its files in .playshard.
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(name, "_test.go") {
			for _, found := range testDeclaration.FindAllStringSubmatch(readRepositoryFile(t, name), -1) {
				isDeclared[found[1]] = true
			}
		}
		return err
	}))
	for _, page := range findPages(t, "README.md", "docs/*.md", "examples/*/*.md") {
		for _, found := range testCitation.FindAllStringSubmatch(readRepositoryFile(t, page), -1) {
			assert.True(t, isDeclared[found[1]], "%s cites %s, which does not exist", page, found[1])
		}
	}
}
