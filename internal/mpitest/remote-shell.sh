#!/bin/sh
# remote-shell.sh [-OPTION...] HOST COMMAND...: stand in for ssh to host-b of two-hosts.sh.
set -eu
while [ "${1#-}" != "$1" ]; do
	shift
done
shift
exec nsenter --target "$HOST_B" --net --uts --mount --ipc --wd="$PWD" sh -c "$*"
