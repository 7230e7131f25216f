// Package yamlfile reads the YAML files that people write, and explains their syntax errors.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v4"
)

const maxBytes = 1 << 20

// Read returns the content of a file, truncated to maxBytes+1 so that Parse rejects a larger file.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxBytes+1))
}

// Parse returns the root of a file's one document, or nil if it has none.
func Parse(text []byte) (*yaml.Node, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("the file may have at most %d bytes", maxBytes)
	}
	var document, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return nil, nil
	case err != nil:
		return nil, explainSyntaxError(err, text)
	}
	switch err := decoder.Decode(&next); {
	case err == nil:
		return nil, fmt.Errorf("line %d: a second YAML document starts here; the file may hold only one", next.Line)
	case !errors.Is(err, io.EOF):
		return nil, explainSyntaxError(err, text)
	}
	return document.Content[0], nil
}

// ResolveAlias returns the node that an alias refers to, or node itself if it is not an alias.
func ResolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// explainSyntaxError converts a parser error to a message with the line number and a likely fix.
func explainSyntaxError(err error, text []byte) error {
	loadErr, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return err
	case loadErr.Stage == yaml.ReaderStage:
		return fmt.Errorf("%s; save the file as UTF-8", loadErr.Message)
	}
	line := loadErr.Mark.Line
	if loadErr.Stage == yaml.ScannerStage && loadErr.ContextMark.Line > 0 {
		line = loadErr.ContextMark.Line // Where the unfinished key or quotation began.
	}
	return fmt.Errorf("line %d: %s; %s", line, loadErr.Message, chooseSyntaxHint(text))
}

func chooseSyntaxHint(text []byte) string {
	switch {
	case bytes.Contains(text, []byte("```")):
		return "remove Markdown's ``` lines"
	case bytes.Contains(text, []byte("\t")):
		return "the file has tabs, and YAML is indented with spaces"
	case bytes.Contains(text, []byte("\u00a0")):
		return "the file has non-breaking spaces, where YAML needs plain ones"
	default:
		return `check the indentation, colons and quotes; text that starts with "{" needs quotes`
	}
}
