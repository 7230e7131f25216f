// Package manual checks the links, make targets and commands of the README and docs/.
package manual

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	root   = "../.."
	module = "github.com/playshard/playshard"
)

func readRepositoryFile(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join(root, name))
	require.NoError(t, err)
	return string(content)
}

var (
	link        = regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\w -]`)
	code        = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	makeTarget  = regexp.MustCompile("(?m)(?:^|`|run: )make ([a-z-]+)(?:`|$| +#| [A-Z]+=)")
)

func findPages(t *testing.T, patterns ...string) (all []string) {
	for _, pattern := range patterns {
		found, err := fs.Glob(os.DirFS(root), pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		all = append(all, found...)
	}
	return all
}

func listAnchors(text string) (all []string) {
	for _, found := range heading.FindAllStringSubmatch(text, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return all
}

func TestLinkTargetsExist(t *testing.T) {
	for _, page := range findPages(t, "*.md", "docs/*.md", "examples/*/*.md") {
		for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(readRepositoryFile(t, page), ""), -1) {
			target := page
			if found[1] != "" {
				target = path.Join(path.Dir(page), found[1])
			}
			_, err := os.Stat(filepath.Join(root, target))
			if assert.NoError(t, err, page) && found[2] != "" {
				assert.Contains(t, listAnchors(readRepositoryFile(t, target)), found[2], "%s links to %s", page, target)
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	readme := readRepositoryFile(t, "README.md")
	for _, page := range findPages(t, "docs/*.md") {
		assert.True(t, strings.Contains(readme, "("+page+")"), page)
	}
}

func TestNamedMakeTargetsExist(t *testing.T) {
	makefile := readRepositoryFile(t, "Makefile")
	for _, page := range findPages(t, "*.md", "docs/*.md", ".github/workflows/*") {
		for _, found := range makeTarget.FindAllStringSubmatch(readRepositoryFile(t, page), -1) {
			assert.True(t, strings.Contains(makefile, "\n"+found[1]+":"), "%s: make %s", page, found[1])
		}
	}
}

func TestClientImportsNoServerPackage(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", module+"/client").Output()
	require.NoError(t, err)
	require.Contains(t, string(imports), module+"/proto/wire")
	for imported := range strings.FieldsSeq(string(imports)) {
		assert.NotRegexp(t, "hashicorp|pebble", imported)
		if ours, ok := strings.CutPrefix(imported, module); ok {
			assert.Regexp(t, "^/(client|proto|internal/cache|internal/datacall|internal/ratelimit)(/|$)", ours)
		}
	}
}
