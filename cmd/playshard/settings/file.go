package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/playshard/playshard/internal/yamlfile"
)

// readFile returns the settings in a YAML file, by the names of their flags.
func readFile(path setting) (map[string]any, error) {
	expanded, err := ExpandHome(path.Text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Origin, err)
	}
	text, err := yamlfile.Read(expanded)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Origin, err)
	}
	switch root, err := yamlfile.Parse(text); {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path.Text, err)
	case root == nil || isNull(root): // A failed copy or template leaves such a file.
		return nil, fmt.Errorf("%s: the file has no settings; write {} in it if that is meant", path.Text)
	case root.Kind != yaml.MappingNode:
		return nil, fmt.Errorf("%s, line %d: the file must be lines of `setting: value`", path.Text, root.Line)
	default:
		return readMapping(path.Text, root)
	}
}

func readMapping(path string, root *yaml.Node) (map[string]any, error) {
	all := map[string]any{}
	for pair := range slices.Chunk(root.Content, 2) {
		name, origin := normalizeFlagName(pair[0].Value), fmt.Sprintf("%s, line %d", path, pair[0].Line)
		value := yamlfile.ResolveAlias(pair[1])
		text, err := getRawText(value)
		switch {
		case all[name] != nil:
			return nil, fmt.Errorf("%s: %s is set twice", origin, name)
		case name == ConfigFlag:
			return nil, fmt.Errorf("%s: a file cannot name another with %s", origin, name)
		case err != nil:
			return nil, fmt.Errorf("%s: %s %w", origin, name, err)
		}
		all[name] = setting{Text: text, Origin: origin, IsList: value.Kind == yaml.SequenceNode}
	}
	return all, nil
}

// getRawText returns a value as it was typed, so that YAML's type inference (010 is 8) does not apply. It
// joins the items of a list with commas.
func getRawText(value *yaml.Node) (string, error) {
	items := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		items = value.Content
	}
	var texts []string
	for _, item := range items {
		switch item = yamlfile.ResolveAlias(item); {
		case item.Kind != yaml.ScalarNode:
			return "", errors.New("must have a plain value: settings do not nest, and an IPv6 address needs quotes")
		case isNull(item):
			return "", errors.New("has no value; give one, or remove the line")
		}
		texts = append(texts, item.Value)
	}
	return strings.Join(texts, ","), nil
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }
