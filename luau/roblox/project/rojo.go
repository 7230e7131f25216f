package project

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// modelFile is a .model.json file, one of its descendants, or a .meta.json file.
type modelFile struct {
	Name, ClassName        string
	Properties, Attributes map[string]any
	Children               []modelFile
}

func (m *modelFile) toNode() *Node {
	node := &Node{Name: cmp.Or(m.Name, m.ClassName), ClassName: "Folder"}
	m.applyTo(node)
	for _, child := range m.Children {
		node.children = append(node.children, child.toNode())
	}
	return node
}

func (m *modelFile) applyTo(node *Node) {
	node.ClassName = cmp.Or(m.ClassName, node.ClassName)
	node.Properties, node.Attributes = mergeScalars(node.Properties, m.Properties), mergeScalars(node.Attributes, m.Attributes)
}

// mergeScalars adds the booleans, numbers and strings of source to target. Rojo also writes them as {"Type": value}.
func mergeScalars(target, source map[string]any) map[string]any {
	for name, value := range source {
		if typed, ok := value.(map[string]any); ok && len(typed) == 1 {
			value = slices.Collect(maps.Values(typed))[0]
		}
		switch value.(type) {
		case bool, float64, string:
			if target == nil {
				target = map[string]any{}
			}
			target[name] = value
		}
	}
	return target
}

func (l *loader) decodeFile(path string, target any) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	err = json.Unmarshal([]byte(text), target)
	if syntaxError, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s:%d: %w", l.getRelativePath(path), 1+strings.Count(text[:syntaxError.Offset], "\n"), err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", l.getRelativePath(path), err)
	}
	return nil
}

func (l *loader) applyMetadata(node *Node, path string) error {
	if !isFile(path) {
		return nil
	}
	var metadata modelFile
	err := l.decodeFile(path, &metadata)
	metadata.applyTo(node)
	return err
}

func (l *loader) loadProjectFile(path string) (*Node, error) {
	var file struct {
		Name            string
		Tree            map[string]any
		GlobIgnorePaths []string
	}
	if err := l.decodeFile(path, &file); err != nil {
		return nil, err
	}
	if file.Tree == nil {
		return nil, fmt.Errorf(`%s has no "tree"`, l.getRelativePath(path))
	}
	outerIgnored := l.ignored
	l.ignored = slices.Concat(outerIgnored, compilePatterns(file.GlobIgnorePaths))
	defer func() { l.ignored = outerIgnored }()
	return l.loadTreeNode(path, cmp.Or(file.Name, filepath.Base(filepath.Dir(path))), file.Tree, "Folder")
}

// loadTreeNode returns the node that fields describes in the project file at projectPath.
func (l *loader) loadTreeNode(projectPath, name string, fields map[string]any, defaultClassName string) (*Node, error) {
	node, err := l.loadTreePath(projectPath, fields["$path"])
	if err != nil {
		return nil, err
	}
	if node == nil {
		node = &Node{ClassName: "Folder"}
	}
	if node.Name = name; node.ClassName == "Folder" {
		node.ClassName = defaultClassName
	}
	var model modelFile
	model.ClassName, _ = fields["$className"].(string)
	model.Properties, _ = fields["$properties"].(map[string]any)
	model.Attributes, _ = fields["$attributes"].(map[string]any)
	model.applyTo(node)
	for _, childName := range slices.Sorted(maps.Keys(fields)) {
		if strings.HasPrefix(childName, "$") {
			continue
		}
		childFields, ok := fields[childName].(map[string]any)
		if !ok {
			return nil, fmt.Errorf("%s: %q in %q is not an object", l.getRelativePath(projectPath), childName, name)
		}
		childClassName := "Folder"
		if node.ClassName == "DataModel" || node.ClassName == "StarterPlayer" {
			childClassName = childName
		}
		child, err := l.loadTreeNode(projectPath, childName, childFields, childClassName)
		if err != nil {
			return nil, err
		}
		node.children = append(node.children, child)
	}
	return node, nil
}

// loadTreePath loads a $path, which is a string or {"optional": string}. It returns nil if there is nothing to load.
func (l *loader) loadTreePath(projectPath string, field any) (*Node, error) {
	optional, isOptional := field.(map[string]any)
	if isOptional {
		field = optional["optional"]
	}
	relativePath, isString := field.(string)
	if field == nil && !isOptional {
		return nil, nil
	} else if !isString {
		return nil, fmt.Errorf("%s: $path is %v, expected a string", l.getRelativePath(projectPath), field)
	}
	path := filepath.FromSlash(strings.ReplaceAll(relativePath, `\`, "/"))
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(projectPath), path)
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return l.loadPath(path)
	} else if isOptional {
		return nil, nil
	}
	return nil, fmt.Errorf("%s: $path %q does not exist; install the game's packages and build it first", l.getRelativePath(projectPath), relativePath)
}
