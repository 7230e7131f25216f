package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
)

const repository = "../.."

// programs holds the paths of the servers.
type programs struct{ playshard, valkey, etcd string }

// findOrBuild finds or builds the servers of some products, and returns their versions.
func (p *programs) findOrBuild(ctx context.Context, products []product) ([]string, error) {
	steps := map[product]func(context.Context) (string, error){
		playshard: p.preparePlayshard, valkey: p.prepareValkey, etcd: p.prepareEtcd,
	}
	var versions []string
	for _, product := range products {
		version, err := steps[product](ctx)
		if err != nil {
			return nil, err
		}
		versions = append(versions, string(product)+" "+version)
	}
	return versions, nil
}

func (p *programs) preparePlayshard(ctx context.Context) (version string, err error) {
	if p.playshard != "" {
		return "from " + filepath.Base(p.playshard), nil
	}
	if p.playshard, err = buildProgram(ctx, repository, "./cmd/playshard", "bin/bench/playshard"); err != nil {
		return "", err
	}
	commit, err := exec.CommandContext(ctx, "git", "describe", "--always", "--dirty").Output()
	if err != nil {
		return "from source", nil // An archive has no history.
	}
	return strings.TrimSpace(string(commit)), nil
}

func (p *programs) prepareValkey(ctx context.Context) (string, error) {
	version, err := readVersion(ctx, p.valkey, "v=")
	if err != nil {
		return "", fmt.Errorf("%w\nInstall Valkey 9 with `micromamba create -n valkey -c conda-forge valkey-server`, "+
			"then put valkey-server on PATH or name it with -valkey. -only playshard needs no peers", err)
	}
	return version + " with valkey-go " + getModuleVersion("github.com/valkey-io/valkey-go"), nil
}

// prepareEtcd leaves it to the go tool to see that the last build is up to date.
func (p *programs) prepareEtcd(ctx context.Context) (version string, err error) {
	if p.etcd == "" {
		if p.etcd, err = buildProgram(ctx, "etcd", "go.etcd.io/etcd/server/v3", "bin/tools/etcd"); err != nil {
			return "", err
		}
	}
	return readVersion(ctx, p.etcd, "Version: ")
}

// buildProgram compiles a package of the module in dir, without cgo as `make build` does, to a path in the repository.
func buildProgram(ctx context.Context, dir, pkg, output string) (string, error) {
	log.Println("building", output)
	path, err := filepath.Abs(filepath.Join(repository, output))
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-C", dir, "-o", path, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if printed, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build %s; run this in test/bench: %w\n%s", pkg, err, printed)
	}
	return path, nil
}

// readVersion returns the word after a marker in what a program prints for --version.
func readVersion(ctx context.Context, program, marker string) (version string, err error) {
	printed, err := exec.CommandContext(ctx, program, "--version").Output()
	if err == nil {
		_, rest, _ := strings.Cut(string(printed), marker)
		_, err = fmt.Sscan(rest, &version)
	}
	if err != nil {
		return "", fmt.Errorf("cannot get the version of %s: %w", program, err)
	}
	return version, nil
}

func getModuleVersion(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == path {
				return module.Version
			}
		}
	}
	return "of an unknown version"
}
