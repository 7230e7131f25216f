// Package project reads a Roblox game from disk: one script, a directory, or a Rojo project.
package project

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/playshard/playshard/luau"
)

const (
	defaultProjectFile = "default.project.json"
	projectSuffix      = ".project.json"
	scriptService      = "ServerScriptService"
)

// serviceDirectories are the top-level directories that stand for services in a game without a project file.
var serviceDirectories = []string{"ReplicatedFirst", "ReplicatedStorage", scriptService, "ServerStorage", "StarterGui", "StarterPlayer", "Workspace"}

// Node is an instance of the game's initial tree. It is immutable once Load has returned.
type Node struct {
	Name, ClassName string
	// Path is the file of a script, relative to the game's directory and with forward slashes.
	Path string
	// Compile is set for a script. It reads and compiles the file once.
	Compile func() (*luau.Chunk, error)
	// ReadJSON is set instead of Compile for a ModuleScript that is a JSON file.
	ReadJSON func() (string, error)
	// Properties and Attributes hold booleans, float64s and strings.
	Properties, Attributes map[string]any

	children []*Node
	// loadChildren replaces children for a directory that is read on first use.
	loadChildren func() []*Node
}

// GetChildren returns the node's children. The caller must not modify the slice.
func (n *Node) GetChildren() []*Node {
	if n.loadChildren != nil {
		return n.loadChildren()
	}
	return n.children
}

func (n *Node) getOrAddService(name string) *Node {
	index := slices.IndexFunc(n.children, func(child *Node) bool { return child.Name == name })
	if index < 0 {
		index, n.children = len(n.children), append(n.children, &Node{Name: name})
	}
	n.children[index].ClassName = name
	return n.children[index]
}

// Options selects scripts. In a pattern, * matches within a name and ** across directories. A pattern matches a file
// or one of its directories, at any depth.
type Options struct {
	// Include, unless it is empty, and Exclude choose the scripts that start. They do not affect require.
	Include, Exclude []string
	// Libraries matches library code, in addition to Packages, ServerPackages, DevPackages, node_modules and rbxts_include.
	Libraries []string
	// Scenario is a script that starts on each server after the game's own. It may be empty.
	Scenario string
}

// Project is a loaded game.
type Project struct {
	Name string
	Root *Node
	// Scripts are the scripts that start with a server. Each is a path of child indexes from Root.
	Scripts [][]int
	// Notes are sentences about what was not loaded.
	Notes []string

	libraries patternSet
}

// IsLibrary reports whether the script with this Path is library code.
func (p *Project) IsLibrary(path string) bool { return p.libraries.matches(path) }

// IsGame reports whether path names something that Load reads.
func IsGame(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() || isScriptFile(path) || hasSuffix(path, projectSuffix)
}

func isScriptFile(path string) bool { return hasSuffix(path, ".luau") || hasSuffix(path, ".lua") }

func hasSuffix(name, suffix string) bool { return strings.HasSuffix(strings.ToLower(name), suffix) }

// Load reads the game at path. It compiles the scripts that start and the game's own modules, and returns the first
// syntax error as a *luau.SyntaxError. Libraries, and the modules beside a single script, are compiled when they are required.
func Load(path string, options Options) (*Project, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	absolutePath, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	l := &loader{baseDirectory: absolutePath}
	if !info.IsDir() {
		l.baseDirectory = filepath.Dir(absolutePath)
	}
	p := &Project{Name: filepath.Base(absolutePath), Root: &Node{Name: "Game", ClassName: "DataModel"}}
	p.libraries = compilePatterns(append([]string{"Packages", "ServerPackages", "DevPackages", "node_modules", "rbxts_include", "include/RuntimeLib.lua*", "include/Promise.lua*"}, options.Libraries...))
	switch {
	case !info.IsDir() && isScriptFile(path):
		p.Root.children, p.Scripts = []*Node{l.loadSingleScript(absolutePath)}, [][]int{{0, 0}}
	case info.IsDir() || hasSuffix(path, projectSuffix):
		err = p.loadTree(l, absolutePath)
	default:
		err = fmt.Errorf("%s is not a Luau script (.luau, .lua), a directory or a Rojo project (%s)", path, projectSuffix)
	}
	if err == nil {
		err = p.selectScripts(options)
	}
	if err != nil {
		return nil, err
	}
	if options.Scenario != "" {
		if err := p.addScenario(l, options.Scenario); err != nil {
			return nil, err
		}
	}
	if len(p.Scripts) == 0 {
		return nil, fmt.Errorf("%s has no script to start: expected a *.server.luau file under %s or Workspace", path, scriptService)
	}
	if len(l.skippedFiles) > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("Model files are loaded as empty stubs, without their scripts: %s (%d in all).", l.skippedFiles[0], len(l.skippedFiles)))
	}
	return p, nil
}

func (p *Project) loadTree(l *loader, path string) error {
	tree, err := l.loadPath(path)
	if err != nil {
		return err
	}
	switch p.Name = cmp.Or(tree.Name, p.Name); tree.ClassName {
	case "DataModel":
		p.Root.children = tree.children
	case "Folder":
		var others []*Node
		for _, child := range tree.children {
			if slices.Contains(serviceDirectories, child.Name) {
				p.Root.getOrAddService(child.Name).children = child.children
			} else {
				others = append(others, child)
			}
		}
		service := p.Root.getOrAddService(scriptService)
		service.children = append(service.children, others...)
	default:
		p.Root.getOrAddService(scriptService).children = []*Node{tree}
	}
	return p.findScripts(p.Root, nil, false)
}

// findScripts adds the scripts under node that start with a server, and compiles the game's own modules.
func (p *Project) findScripts(node *Node, indexes []int, isInScriptContainer bool) error {
	runContext, _ := node.Properties["RunContext"].(string)
	isEnabled := node.Properties["Disabled"] != true && node.Properties["Enabled"] != false
	switch {
	case node.Compile == nil:
	case node.ClassName == "Script" && isEnabled && runContext != "Client" && (isInScriptContainer || runContext == "Server"):
		p.Scripts = append(p.Scripts, slices.Clone(indexes))
	case node.ClassName == "ModuleScript" && !p.IsLibrary(node.Path):
		if _, err := node.Compile(); err != nil {
			return err
		}
	}
	for index, child := range node.children {
		isContainer := node == p.Root && (child.ClassName == scriptService || child.ClassName == "Workspace")
		if err := p.findScripts(child, append(indexes, index), isInScriptContainer || isContainer); err != nil {
			return err
		}
	}
	return nil
}

// selectScripts applies Include and Exclude, and compiles the remaining scripts.
func (p *Project) selectScripts(options Options) error {
	include, exclude := compilePatterns(options.Include), compilePatterns(options.Exclude)
	var paths []string
	var selected [][]int
	for _, indexes := range p.Scripts {
		node := p.Root
		for _, index := range indexes {
			node = node.GetChildren()[index]
		}
		if paths = append(paths, node.Path); len(include) > 0 && !include.matches(node.Path) || exclude.matches(node.Path) {
			continue
		}
		if _, err := node.Compile(); err != nil {
			return err
		}
		selected = append(selected, indexes)
	}
	for _, pattern := range slices.Concat(options.Include, options.Exclude) {
		if !slices.ContainsFunc(paths, compilePatterns([]string{pattern}).matches) {
			return fmt.Errorf("the pattern %q matches none of the %d scripts that start", pattern, len(paths))
		}
	}
	p.Scripts = selected
	return nil
}

func (p *Project) addScenario(l *loader, path string) error {
	absolutePath, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	script := l.newScript(absolutePath, "Scenario", "Script")
	p.Scripts = append(p.Scripts, []int{len(p.Root.children), 0})
	p.Root.children = append(p.Root.children, &Node{Name: "ScenarioService", ClassName: "ScenarioService", children: []*Node{script}})
	_, err = script.Compile()
	return err
}
