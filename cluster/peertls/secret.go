package peertls

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/playshard/playshard/node/platform"
)

const (
	// MinSecretBytes keeps out secrets that are easy to guess: whoever reaches a peer port gets a
	// certificate to try guesses against.
	MinSecretBytes = 24
	// MaxSecretBytes bounds a secret.
	MaxSecretBytes = 4 << 10
)

// SecretFile is the name of the file in which a directory stores a generated cluster secret.
const SecretFile = "cluster.secret"

// NewSecret returns a random secret.
func NewSecret() string { return rand.Text() + rand.Text() }

// ParseSecret returns a secret without the white space, or byte order mark, that editors put
// around it. The error does not repeat it.
func ParseSecret(text string) (string, error) {
	secret := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	switch {
	case len(text) > MaxSecretBytes:
		return "", fmt.Errorf("the cluster secret is longer than %d bytes", MaxSecretBytes)
	case len(secret) < MinSecretBytes:
		return "", fmt.Errorf("the cluster secret has %d bytes and needs at least %d; `openssl rand -hex 32` makes one", len(secret), MinSecretBytes)
	}
	return strings.ReplaceAll(secret, "\r\n", "\n"), nil
}

// ReadSecret reads a secret from a file.
func ReadSecret(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the cluster secret: %w", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxSecretBytes+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the cluster secret: %w", err)
	}
	secret, err := ParseSecret(string(content))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return secret, nil
}

// EnsureSecret reads a secret from path. If the file is missing, it first writes a random secret that only the
// file's owner can read.
func EnsureSecret(path string) (string, error) {
	secret, err := ReadSecret(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	secret = NewSecret()
	return secret, platform.WriteFile(path, []byte(secret+"\n"))
}
