package project

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// patternSet is a list of the glob patterns that Options describes.
type patternSet []*regexp.Regexp

var globTranslator = strings.NewReplacer(`\*\*/`, `(.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`)

func compilePatterns(patterns []string) (set patternSet) {
	for _, pattern := range patterns {
		quoted := regexp.QuoteMeta(strings.ToValidUTF8(filepath.ToSlash(filepath.Clean(pattern)), "?"))
		set = append(set, regexp.MustCompile(`(^|/)`+globTranslator.Replace(quoted)+`(/|$)`))
	}
	return set
}

func (set patternSet) matches(path string) bool {
	return slices.ContainsFunc(set, func(pattern *regexp.Regexp) bool { return pattern.MatchString(path) })
}
