package project

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	directory := filepath.Join(t.TempDir(), "my game")
	for name, content := range files {
		path := filepath.Join(directory, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o666))
	}
	return directory
}

func listNodes(parent *Node, prefix string) (names []string) {
	for _, node := range parent.GetChildren() {
		names = append(append(names, prefix+node.Name+":"+node.ClassName), listNodes(node, prefix+node.Name+".")...)
	}
	return names
}

func TestLoadFollowsRojoRules(t *testing.T) {
	directory := writeFiles(t, map[string]string{
		"default.project.json": "\ufeff" + `{"name": "obby", "globIgnorePaths": ["**/*.spec.luau"], "tree": {"$className": "DataModel",
			"ReplicatedStorage": {"$path": "Packages", "Absent": {"$path": {"optional": "absent"}}},
			"ServerScriptService": {"$path": "src"}}}`,
		"Packages/Signal/default.project.json": `{"name": "signal", "tree": {"$path": "lib"}}`,
		"Packages/Signal/lib/init.lua":         "a library is compiled only when it is required",
		"src/Main/init.server.luau":            "\ufeffprint(1)\r\n",
		"src/Main/Main.spec.luau":              "ignored",
		"src/Main/Hud.client.luau":             "",
		"src/Off.server.luau":                  "",
		"src/Off.meta.json":                    `{"properties": {"Disabled": true}}`,
		"src/Other.server.LUA":                 "",
		"src/Ping.model.json":                  `{"ClassName": "RemoteEvent"}`,
	})
	p, err := Load(directory, Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{
		"ReplicatedStorage:ReplicatedStorage", "ReplicatedStorage.signal:ModuleScript", "ReplicatedStorage.Absent:Folder",
		"ServerScriptService:ServerScriptService", "ServerScriptService.Main:Script", "ServerScriptService.Main.Hud:LocalScript",
		"ServerScriptService.Off:Script", "ServerScriptService.Other:Script", "ServerScriptService.Ping:RemoteEvent",
	}, listNodes(p.Root, ""))
	assert.Equal(t, [][]int{{1, 0}, {1, 2}}, p.Scripts)

	for _, options := range []Options{{Include: []string{"src/Main/"}}, {Exclude: []string{"Other.*"}}} {
		p, err = Load(directory, options)
		require.NoError(t, err)
		assert.Equal(t, [][]int{{1, 0}}, p.Scripts)
	}
	_, err = Load(directory, Options{Exclude: []string{"Typo"}})
	assert.ErrorContains(t, err, `"Typo" matches none`)
}

func TestLoadNamesTheCauseOfFailure(t *testing.T) {
	for expected, files := range map[string]map[string]string{
		"src/a.luau:2:7: ":                {"src/a.luau": "\r\nlocal = 1", "b.server.luau": ""},
		"has no script to start":          {"a.luau": ""},
		"is UTF-16":                       {"a.server.luau": "\xff\xfep\x00"},
		"default.project.json:2: invalid": {"default.project.json": "{\n,}"},
		`"Packages" does not exist`:       {"default.project.json": `{"tree": {"$path": "Packages"}}`},
		"contains itself":                 {"default.project.json": `{"tree": {"$path": "."}}`},
	} {
		_, err := Load(writeFiles(t, files), Options{})
		assert.ErrorContains(t, err, expected)
	}
}
