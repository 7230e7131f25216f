package project

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/playshard/playshard/luau"
)

// maxFileBytes is the interpreter's limit on source, applied before a file is read whole.
const maxFileBytes = 16 << 20

// loader turns files into nodes by Rojo's rules.
type loader struct {
	baseDirectory string
	// ancestors are the real paths of the directories and project files that are being loaded.
	ancestors    []string
	ignored      patternSet
	skippedFiles []string
}

func (l *loader) getRelativePath(path string) string {
	if relative, err := filepath.Rel(l.baseDirectory, path); err == nil {
		path = relative
	}
	return filepath.ToSlash(path)
}

// readText returns a file without its byte-order mark.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	text := string(content)
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return "", fmt.Errorf("%s is UTF-16, expected UTF-8", path)
	}
	return strings.TrimPrefix(text, "\ufeff"), err
}

func (l *loader) newScript(path, name, className string) *Node {
	relativePath := l.getRelativePath(path)
	return &Node{Name: name, ClassName: className, Path: relativePath, Compile: sync.OnceValues(func() (*luau.Chunk, error) {
		source, err := readText(path)
		if err != nil {
			return nil, err
		}
		return luau.Compile(relativePath, source)
	})}
}

// loadScript returns the script whose name and class the file's name gives.
func (l *loader) loadScript(path string) *Node {
	name, className := trimExtension(filepath.Base(path)), "ModuleScript"
	if hasSuffix(name, ".server") {
		name, className = trimExtension(name), "Script"
	} else if hasSuffix(name, ".client") {
		name, className = trimExtension(name), "LocalScript"
	}
	return l.newScript(path, name, className)
}

func trimExtension(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }

// loadSingleScript returns a ServerScriptService whose first child is the script. The others are the scripts beside it.
func (l *loader) loadSingleScript(path string) *Node {
	script := l.loadScript(path)
	script.ClassName = "Script"
	siblings := slices.DeleteFunc(l.listScripts(filepath.Dir(path)), func(node *Node) bool { return node.Path == script.Path })
	return &Node{Name: scriptService, ClassName: scriptService, children: append([]*Node{script}, siblings...)}
}

// listScripts returns the scripts and subdirectories of a directory that need not be a game's. It reads a subdirectory on
// first use, and takes an unreadable one as empty.
func (l *loader) listScripts(directory string) (nodes []*Node) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		path := filepath.Join(directory, entry.Name())
		if entry.IsDir() {
			node := l.newDirectoryNode(path)
			node.loadChildren = sync.OnceValue(func() []*Node {
				return slices.DeleteFunc(l.listScripts(path), func(child *Node) bool { return child.Path != "" && child.Path == node.Path })
			})
			nodes = append(nodes, node)
		} else if isScriptFile(path) {
			nodes = append(nodes, l.loadScript(path))
		}
	}
	return nodes
}

// newDirectoryNode returns a Folder, or the directory's init script.
func (l *loader) newDirectoryNode(directory string) *Node {
	node := &Node{ClassName: "Folder"}
	for _, name := range []string{"init.luau", "init.lua", "init.server.luau", "init.server.lua", "init.client.luau", "init.client.lua"} {
		if path := filepath.Join(directory, name); isFile(path) {
			node = l.loadScript(path)
			break
		}
	}
	node.Name = filepath.Base(directory)
	return node
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// loadPath returns the node of a file or directory, or nil for a type of file that is no instance.
func (l *loader) loadPath(path string) (*Node, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() && !hasSuffix(path, projectSuffix) {
		return l.loadFile(path)
	}
	if projectPath := filepath.Join(path, defaultProjectFile); info.IsDir() && isFile(projectPath) {
		path = projectPath
	}
	realPath, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	if slices.Contains(l.ancestors, realPath) {
		return nil, fmt.Errorf("%s contains itself, through a $path or a symbolic link", l.getRelativePath(path))
	}
	l.ancestors = append(l.ancestors, realPath)
	defer func() { l.ancestors = l.ancestors[:len(l.ancestors)-1] }()
	if hasSuffix(path, projectSuffix) {
		return l.loadProjectFile(path)
	}
	return l.loadDirectory(path)
}

func (l *loader) loadDirectory(directory string) (*Node, error) {
	entries, err := os.ReadDir(directory)
	if err != nil {
		return nil, err
	}
	node := l.newDirectoryNode(directory)
	for _, entry := range entries {
		path := filepath.Join(directory, entry.Name())
		if relativePath := l.getRelativePath(path); strings.HasPrefix(entry.Name(), ".") || relativePath == node.Path || l.ignored.matches(relativePath) {
			continue
		}
		child, err := l.loadPath(path)
		if err != nil {
			return nil, err
		}
		if child != nil {
			node.children = append(node.children, child)
		}
	}
	return node, l.applyMetadata(node, filepath.Join(directory, "init.meta.json"))
}

func (l *loader) loadFile(path string) (*Node, error) {
	node := &Node{Name: trimExtension(filepath.Base(path))}
	switch {
	case isScriptFile(path):
		node = l.loadScript(path)
	case hasSuffix(path, ".meta.json"):
		return nil, nil
	case hasSuffix(path, ".model.json"):
		var model modelFile
		if err := l.decodeFile(path, &model); err != nil {
			return nil, err
		}
		model.Name = trimExtension(node.Name)
		return model.toNode(), nil
	case hasSuffix(path, ".json"):
		node.ClassName, node.Path = "ModuleScript", l.getRelativePath(path)
		node.ReadJSON = sync.OnceValues(func() (string, error) { return readText(path) })
	case hasSuffix(path, ".txt"):
		text, err := readText(path)
		if err != nil {
			return nil, err
		}
		node.ClassName, node.Properties = "StringValue", map[string]any{"Value": text}
	case hasSuffix(path, ".rbxm"), hasSuffix(path, ".rbxmx"):
		node.ClassName, l.skippedFiles = "Model", append(l.skippedFiles, l.getRelativePath(path))
	default:
		return nil, nil
	}
	return node, l.applyMetadata(node, filepath.Join(filepath.Dir(path), node.Name+".meta.json"))
}
