package mpitest

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

//go:embed two-hosts.sh remote-shell.sh
var scripts embed.FS

// TwoHosts returns r with the first half of its ranks, rounded up, on one host and the rest on
// another. The hosts are namespaces of this machine, joined only to each other. They share its page
// cache, so they prove nothing about the coherence of a network file system.
func (r Runtime) TwoHosts() Runtime {
	r.Name, r.twoHosts = r.Name+"-two-hosts", true
	return r
}

// PrivateMounts returns r with its job in a mount namespace of its own, so that a rank can mount a
// small file system that the rest of the machine never sees.
func (r Runtime) PrivateMounts() Runtime {
	r.mounts = true
	return r
}

func needRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("missing: root, to make namespaces")
	}
}

// acrossHosts returns a command that makes the hosts and runs launch on the first.
func (r Runtime) acrossHosts(t testing.TB, launch []string, ranks int) []string {
	t.Helper()
	needRoot(t)
	dir, err := os.MkdirTemp("", "hosts") // a plain name, for launchers that pass it through a shell
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	shell := filepath.Join(dir, "remote-shell.sh")
	if err := os.CopyFS(dir, scripts); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(shell, 0o755); err != nil {
		t.Fatal(err)
	}
	hosts := fmt.Sprintf("host-a:%d,host-b:%d", (ranks+1)/2, max(ranks/2, 1))
	first := []string{"unshare", "--net", "--uts", "--mount", "--ipc", "sh", filepath.Join(dir, "two-hosts.sh")}
	return slices.Concat(first, launch, r.agent, []string{shell, r.hostFlag, hosts})
}
