package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	peerv1 "github.com/playshard/playshard/proto/peer/v1"
)

// version is set by the linker in an archive or an image. Other builds have the module's version.
var version string

type buildInfo struct {
	Version  string `json:"version"`
	Format   int    `json:"dataFormat"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func readBuildInfo() buildInfo {
	b := buildInfo{Version: version, Format: peerv1.Format, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
	}
	return b
}

func newVersionCommand() *cobra.Command {
	var out output
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print this build's version, and the newest data format that it opens",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out.bindStreams(cmd)
			b := readBuildInfo()
			return out.printLine(b, "playshard %s, data format %d, %s %s", b.Version, b.Format, b.Go, b.Platform)
		},
	}
	out.addFlags(cmd)
	return cmd
}
