// Package adminkey reads and writes the file that holds the secret of a cluster's first admin API key.
package adminkey

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/playshard/playshard/cluster/coordinator"
	"github.com/playshard/playshard/node/platform"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// maxKeyFileBytes is well over the longest secret.
const maxKeyFileBytes = 4 << 10

// Check fails for a secret that is not a valid header value. The error omits the secret.
func Check(secret string) error {
	if err := coordinator.CheckSecret(secret); err != nil {
		return errors.New("the " + pb.ErrorFrom(err).Message)
	}
	return nil
}

// Read reads a secret from a file, without the white space around it.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the admin key: %w", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxKeyFileBytes))
	if err != nil {
		return "", fmt.Errorf("cannot read the admin key: %w", err)
	}
	secret := strings.TrimSpace(string(content))
	if err := Check(secret); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return secret, nil
}

// Write stores secret in a file that only its owner can read.
func Write(path, secret string) error {
	return platform.WriteFile(path, []byte(secret+"\n"))
}

// LoadOrCreate reads a secret from path. If the file is missing, it first writes a random secret there.
func LoadOrCreate(path string) (string, error) {
	secret, err := Read(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	secret = coordinator.NewSecret()
	return secret, Write(path, secret)
}
