//go:build !linux

package vfs

import "io/fs"

func inheritACL(_, _ string) error { return nil }

func locksStayLocal(fs.FileInfo) bool { return false }
