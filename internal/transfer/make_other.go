//go:build !linux

package transfer

func advisePages([]byte) {}
