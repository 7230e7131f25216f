package peertls

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/playshard/playshard/node/platform"
)

// MaxPEMBytes bounds a file of certificates or keys. A system's whole bundle of authorities has about 250 KB.
const MaxPEMBytes = 16 << 20

// LoadCertificate returns the configuration for client ports that present the certificate in a
// pair of PEM files. It reads them again when they change, so a renewal needs no restart.
func LoadCertificate(certFile, keyFile string, logger *slog.Logger) (*tls.Config, error) {
	c := &certificateReloader{files: [2]string{certFile, keyFile}, logger: logger}
	if err := c.loadKeyPair(c.readModTimes()); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.getCertificate}, nil
}

type certificateReloader struct {
	files  [2]string
	logger *slog.Logger

	mu             sync.Mutex
	loadedModTimes [2]time.Time // When the files had been modified, as of the last load.
	current        *tls.Certificate
}

func (c *certificateReloader) readModTimes() (times [2]time.Time) {
	for i, file := range c.files {
		if info, err := os.Stat(file); err == nil {
			times[i] = info.ModTime()
		}
	}
	return times
}

func (c *certificateReloader) loadKeyPair(modified [2]time.Time) error {
	c.loadedModTimes = modified
	pair, err := readKeyPair(c.files[0], c.files[1])
	if err != nil {
		return fmt.Errorf("cannot load the certificate in %s with the key in %s: %w", c.files[0], c.files[1], err)
	}
	c.current = &pair
	return nil
}

func readKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	certPEM, err := platform.ReadFile(certFile, MaxPEMBytes)
	if err != nil {
		return tls.Certificate{}, err
	}
	keyPEM, err := platform.ReadFile(keyFile, MaxPEMBytes)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certPEM, keyPEM)
}

func (c *certificateReloader) getCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if modified := c.readModTimes(); modified != c.loadedModTimes {
		if err := c.loadKeyPair(modified); err != nil {
			c.logger.Warn("keeping the old certificate", "error", err)
		}
	}
	return c.current, nil
}
