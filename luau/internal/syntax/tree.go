package syntax

// Local is a declared variable. Its flags are final once parsing ends.
type Local struct {
	Position
	Name       string
	IsAssigned bool // It is assigned after its declaration.
	IsCaptured bool // A nested function refers to it.

	isConst      bool
	function     *Function
	shadowed     *Local // The variable of the same name that this one hides.
	emptyTable   *Table // The `{}` that initializes it, if any.
	loopLimit    int    // N, if it is the variable of `for i = 1, N` with a small literal N.
	continueLine int    // The line of a `continue` that skips its declaration, if any.
}

// Expression is one of the types from Nil to Function.
type Expression interface{ Start() Position }

// The expressions.
type (
	// Nil is `nil`.
	Nil struct{ Position }
	// Vararg is `...`.
	Vararg struct{ Position }
	// Boolean is `true` or `false`.
	Boolean struct {
		Position
		Value bool
	}
	// Number is a numeric literal.
	Number struct {
		Position
		Value float64
	}
	// String is a string literal, or the name in `a.name` or `{name = 1}`.
	String struct {
		Position
		Value string
	}
	// Template is an interpolated string. Its value is the concatenation of Parts, each converted by tostring.
	Template struct {
		Position
		Parts []Expression
	}
	// Variable refers to a local variable, of this function or an enclosing one.
	Variable struct {
		Position
		Local *Local
	}
	// Global refers to a field of the function's environment.
	Global struct {
		Position
		Name string
	}
	// Index is `Object[Key]` or `Object.Key`.
	Index struct {
		Position
		Object, Key Expression
	}
	// Call is `Callee(Arguments)`, or `Callee:Method(Arguments)` if Method is not empty.
	Call struct {
		Position
		Callee    Expression
		Method    string
		Arguments []Expression
	}
	// Group is `(Inner)` or `Inner :: Type`. It has exactly one value.
	Group struct {
		Position
		Inner Expression
	}
	// Unary is `Operator Operand`.
	Unary struct {
		Position
		Operator string
		Operand  Expression
	}
	// Binary is `Left Operator Right`. Its position is the operator's.
	Binary struct {
		Position
		Operator    string
		Left, Right Expression
	}
	// Conditional is `if Conditions[0] then Results[0] elseif ... else Else`.
	Conditional struct {
		Position
		Conditions []Condition
		Results    []Expression
		Else       Expression
	}
	// Table is a table constructor.
	Table struct {
		Position
		Fields []Field
		// For `local t = {}`, the sizes that later assignments to t suggest.
		ArraySizeHint int
		FieldNameHint map[string]bool
	}
	// Function is a function literal, or a whole chunk.
	Function struct {
		Position
		Name       string
		Parameters []*Local
		IsVariadic bool
		Body       Block
	}
)

// Field is an item of a table constructor. Key is nil for a list item.
type Field struct{ Key, Value Expression }

// Condition is the test of an `if` or a `while`. Local is set for `if local name = Value`.
type Condition struct {
	Local *Local
	Value Expression
}

// Block is a sequence of statements.
type Block struct {
	Statements []Statement
	TokenCount int // Excludes the bodies of nested functions. It estimates the cost of running the block.
}

// Statement is a *Call, or one of the types from Declare to Continue.
type Statement interface{ Start() Position }

// The statements.
type (
	// Declare is `local Locals = Values`.
	Declare struct {
		Position
		Locals []*Local
		Values []Expression
	}
	// DeclareFunction is `local function`.
	DeclareFunction struct {
		Position
		Local    *Local
		Function *Function
	}
	// Assign is `Targets = Values`, or a function statement.
	Assign struct {
		Position
		Targets, Values []Expression
	}
	// CompoundAssign is `Target Operator= Value`.
	CompoundAssign struct {
		Position
		Operator      string
		Target, Value Expression
	}
	// Do is `do Body end`.
	Do struct {
		Position
		Body Block
	}
	// If is `if Conditions[0] then Bodies[0] elseif ... else Else end`.
	If struct {
		Position
		Conditions []Condition
		Bodies     []Block
		Else       Block
	}
	// While is `while Condition do Body end`.
	While struct {
		Position
		Condition Condition
		Body      Block
	}
	// Repeat is `repeat Body until Condition`.
	Repeat struct {
		Position
		Body      Block
		Condition Expression
	}
	// NumericFor is `for Local = First, Limit, Step do Body end`.
	NumericFor struct {
		Position
		Local              *Local
		First, Limit, Step Expression
		Body               Block
	}
	// GenericFor is `for Locals in Values do Body end`.
	GenericFor struct {
		Position
		Locals []*Local
		Values []Expression
		Body   Block
	}
	// Return is `return Values`.
	Return struct {
		Position
		Values []Expression
	}
	// Break is `break`.
	Break struct{ Position }
	// Continue is `continue`.
	Continue struct{ Position }
)
