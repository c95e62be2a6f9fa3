package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/view"
)

func viewCommand() *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:   "view FILE",
		Short: "Browse a file in a web browser",
		Long: `Serve a viewer with the file's tree, attributes, tables, line plots and heat maps, until Ctrl-C.

The first line of output is its URL. Whoever has that URL, and can reach the address, can read the
file. External links are followed only with --allow-outside.`,
		Example: `  h5 view run.h5
  ssh -t -L 8765:localhost:8765 cluster h5 view run.h5 --addr localhost:8765`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			host, _, err := net.SplitHostPort(addr)
			if err != nil {
				return usagef("--addr must be HOST:PORT: %w", err)
			}
			return withFile(cmd, args[0], func(f *h5.File) error { return serveViewer(cmd, f, host, addr) })
		},
	}
	cmd.Flags().StringVar(&addr, "addr", "127.0.0.1:0", "listen on `HOST:PORT`; port 0 is any that is free")
	return cmd
}

// serveViewer serves f until the command is interrupted, which is its normal end.
func serveViewer(cmd *cobra.Command, f *h5.File, host, addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	bound := listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		host, _ = os.Hostname() // without a name, the machine's addresses still work
	}
	viewer := view.New(f, view.Config{Host: host, FollowLinks: cmd.Flags().Changed(allowOutsideFlag)})
	if _, err := fmt.Fprintln(cmd.OutOrStdout(), viewer.URL(bound)); err != nil {
		return errors.Join(err, listener.Close())
	}
	if !bound.IP.IsLoopback() {
		printf(cmd.ErrOrStderr(), "h5: other machines can reach this address, and the traffic is not encrypted\n")
	}
	printf(cmd.ErrOrStderr(), "Open this URL in a browser. Ctrl-C ends the viewer.\n")

	server := &http.Server{Handler: viewer, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(cmd.Context(), func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
