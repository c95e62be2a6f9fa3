package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const accessList = "system.posix_acl_access"

// inheritACL copies a file's access list, or its lack of one. With a list, the mode's group bits are
// the most that any entry grants, so the mode alone would open the file to the whole group (acl(5)).
func inheritACL(from, to string) error {
	list := make([]byte, 64<<10) // XATTR_SIZE_MAX
	n, err := unix.Getxattr(from, accessList, list)
	switch {
	case errors.Is(err, unix.ENODATA):
		_ = unix.Removexattr(to, accessList) // it has one only if its directory hands one down
	case err == nil:
		if err := unix.Setxattr(to, accessList, list[:n], 0); !errors.Is(err, unix.EINVAL) {
			return err // EINVAL is for users that this namespace cannot name
		}
	}
	return nil
}

// locksStayLocal reports whether the file's mount grants locks without telling other machines.
func locksStayLocal(file fs.FileInfo) bool {
	table, _ := os.ReadFile("/proc/self/mountinfo") // without it, the locks are taken at their word
	return listedAsLocal(string(table), file.Sys().(*syscall.Stat_t).Dev)
}

// listedAsLocal knows the options of nfs(5), mount.cifs(8) and mount.lustre(8). Nothing tells whether
// a FUSE server passes locks on, and by default it does not.
func listedAsLocal(mountinfo string, device uint64) bool {
	local := []string{"nolock", "local_lock=all", "local_lock=posix", "nobrl", "localflock"}
	number := fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device))
	for line := range strings.Lines(mountinfo) {
		mount, system, _ := strings.Cut(line, " - ")
		place, about := strings.Fields(mount), strings.Fields(system)
		if len(place) > 2 && place[2] == number && len(about) > 1 {
			kind, _, _ := strings.Cut(about[0], ".")
			options := strings.Split(about[len(about)-1], ",")
			return kind == "fuse" || slices.ContainsFunc(options, func(o string) bool { return slices.Contains(local, o) })
		}
	}
	return false
}
