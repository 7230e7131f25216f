package settings

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/playshard/playshard/internal/bytesize"
)

// valueError says why a value is rejected without repeating the value, so Apply may print it.
type valueError struct{ error }

// AddSizeFlag adds a flag that takes a number of bytes, with or without a unit.
func AddSizeFlag[T int | int64](flags *pflag.FlagSet, target *T, name, usage string) {
	flags.Var(sizeValue[T]{target}, name, usage)
}

type sizeValue[T int | int64] struct{ target *T }

func (v sizeValue[T]) String() string { return strconv.FormatInt(int64(*v.target), 10) }
func (sizeValue[T]) Type() string     { return "size" }

func (v sizeValue[T]) Set(text string) (err error) {
	if *v.target, err = bytesize.Parse[T](text); err != nil {
		return valueError{err}
	}
	return nil
}

// AddPathFlag adds a flag that takes a path, and applies ExpandHome to it.
func AddPathFlag(flags *pflag.FlagSet, target *string, name, defaultPath, usage string) {
	*target = defaultPath
	flags.Var(pathValue{target}, name, usage)
}

type pathValue struct{ target *string }

func (v pathValue) String() string { return *v.target }
func (pathValue) Type() string     { return "string" }

func (v pathValue) Set(text string) (err error) {
	if *v.target, err = ExpandHome(text); err != nil {
		return valueError{err}
	}
	return nil
}

// ExpandHome replaces a leading ~ with the home directory, since no shell does that in a file, in a
// variable or after --flag=. Its error does not repeat the path.
func ExpandHome(path string) (string, error) {
	rest, hasTilde := strings.CutPrefix(path, "~")
	if !hasTilde {
		return path, nil
	}
	if rest != "" && !os.IsPathSeparator(rest[0]) {
		return "", errors.New("~NAME is not supported: give the full path, or start it with ./ for a name that begins with ~")
	}
	// A node that has its data there must not start again with an empty directory.
	if _, err := os.Lstat(path); err == nil {
		return "", errors.New("the path also exists under a directory named ~ in the working directory: move it to the home directory, or start the path with ./")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, rest), nil
}
