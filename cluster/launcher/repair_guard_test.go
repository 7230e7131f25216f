package launcher

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

func TestRepairGuardForwardsOnlyRepairVerbs(t *testing.T) {
	guard := repairGuard{} // A call that reached the nil group would panic.
	assert.False(t, guard.GetAll([]*peerv1.Op{{Verb: peerv1.Verb_GET}}, []*peerv1.GetResultBuffer{{}}))
	for number, name := range peerv1.Verb_name {
		submit := func() {
			var code peerv1.Code
			guard.Submit(&peerv1.Op{Verb: peerv1.Verb(number)}, func(result *peerv1.Result) { code = result.Code })
			assert.Equal(t, peerv1.Code_NOT_LEADER, code, name)
		}
		switch name {
		case "FLUSH", "RECALL", "GRANT", "USAGE", "OWNERSHIP":
			assert.Panics(t, submit, name)
		default:
			assert.NotPanics(t, submit, name)
		}
	}
	for number, name := range peerv1.MoveStep_Action_name {
		submit := func() {
			guard.Submit(&peerv1.Op{Verb: peerv1.Verb_MOVE, Move: &peerv1.MoveStep{Action: peerv1.MoveStep_Action(number)}}, func(*peerv1.Result) {})
		}
		if name == "SET_OWNERSHIP" || name == "ACTIVATE" {
			assert.Panics(t, submit, name)
		} else {
			assert.NotPanics(t, submit, name)
		}
	}
}

// A type that overrides Submit or GetAll and embeds a group would promote the group's other methods
// past its own checks.
func TestNoGuardEmbedsAGroup(t *testing.T) {
	embedsGroup, guards := map[string]bool{}, map[string]bool{}
	for _, root := range []string{"..", "../../node", "../../router"} {
		require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			for node := range ast.Preorder(file) {
				switch node := node.(type) {
				case *ast.FuncDecl:
					if node.Recv != nil && (node.Name.Name == "Submit" || node.Name.Name == "GetAll") {
						guards[filepath.Join(filepath.Dir(path), getTypeName(node.Recv.List[0].Type))] = true
					}
				case *ast.TypeSpec:
					embedsGroup[filepath.Join(filepath.Dir(path), node.Name.Name)] = hasEmbeddedGroup(node.Type)
				}
			}
			return nil
		}))
	}
	require.Contains(t, guards, filepath.Join("..", "launcher", "repairGuard"))
	for name := range guards {
		assert.False(t, embedsGroup[name], "%s embeds a group; give the field a name", name)
	}
}

func hasEmbeddedGroup(expression ast.Expr) bool {
	if structure, ok := expression.(*ast.StructType); ok {
		for _, field := range structure.Fields.List {
			if field.Names == nil && strings.HasSuffix(getTypeName(field.Type), "Group") {
				return true
			}
		}
	}
	return false
}

// getTypeName returns the name of a type without its package or a pointer's star.
func getTypeName(expression ast.Expr) string {
	switch expression := expression.(type) {
	case *ast.StarExpr:
		return getTypeName(expression.X)
	case *ast.SelectorExpr:
		return expression.Sel.Name
	case *ast.Ident:
		return expression.Name
	default:
		return ""
	}
}
