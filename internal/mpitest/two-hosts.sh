#!/bin/sh
# two-hosts.sh COMMAND...: run COMMAND on host-a, with host-b at the other end of a virtual cable.
# Start it in fresh network, UTS, mount and IPC namespaces: they become host-a.
set -eu
here=$(dirname "$0")

printf '127.0.0.1 localhost\n10.77.0.1 host-a\n10.77.0.2 host-b\n' >"$here/hosts"
mount --bind "$here/hosts" /etc/hosts

# host-b lasts as long as this process, which says through a pipe when its namespaces exist.
mkfifo "$here/ready"
unshare --net --uts --mount --ipc sh -c 'echo; exec sleep 3600' >"$here/ready" 2>&1 &
HOST_B=$!
export HOST_B
trap 'kill "$HOST_B"' EXIT
read -r _ <"$here/ready"

ip link add eth0 type veth peer name eth0 netns "$HOST_B"

# boot NAME ADDRESS prints the commands that set a host up.
boot() {
	echo "hostname $1 && ip address add $2/24 dev eth0 && ip link set lo up && ip link set eth0 up &&
		mount -t sysfs sysfs /sys && mount -t tmpfs tmpfs /dev/shm"
}
sh -c "$(boot host-a 10.77.0.1)"
sh "$here/remote-shell.sh" host-b "$(boot host-b 10.77.0.2)"

# The kernel can take a second to report a link as running, and UCX ignores one until then.
await_link='until ip link show eth0 | grep -q "state UP"; do sleep 0.05; done'
sh -c "$await_link"
sh "$here/remote-shell.sh" host-b "$await_link"

"$@"
