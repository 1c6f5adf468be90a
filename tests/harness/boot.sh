#!/bin/bash
# The init process of a throwaway cluster. It runs in new PID, mount, network, UTS and IPC
# namespaces, so when its input closes the kernel ends every daemon and drops every mount.
# Usage: boot.sh DIR NODE_COUNT
set -euo pipefail
dir=$1
count=$2

private_mounts() {
  mount -t tmpfs tmpfs /tmp
  mount -t tmpfs tmpfs /dev/shm
}

# Each host has its own. Slurm 26.05 sends several nodes one credential, which a munged accepts only once.
start_munged() {
  mount -t tmpfs -o mode=755 tmpfs "$dir/munge"
  munged --force --key-file="$dir/etc/munge.key" --socket="$dir/munge/socket" \
    --pid-file="$dir/munge/pid" --log-file="$dir/log/$1.munged" --seed-file="$dir/munge/seed"
}

if [[ $# -eq 3 ]]; then # One node, in namespaces of its own.
  node=n$3
  hostname "$node"
  private_mounts
  start_munged "$node"
  ip link add eth0 type veth peer name "to-$node" netns 1
  nsenter --net=/proc/1/ns/net ip link set "to-$node" master bridge up
  ip -batch - <<IP
link set lo up
address add 10.77.1.$3/16 dev eth0
link set eth0 up
IP
  cgroup=/sys/fs/cgroup/freezer/${dir##*/}
  apart=()
  if [[ -d $cgroup ]]; then # The node takes a cgroup of its own for the root of the freezer.
    mkdir "$cgroup/$node"
    echo $$ >"$cgroup/$node/cgroup.procs"
    mount --bind "$cgroup/$node" /sys/fs/cgroup/freezer
    apart=(unshare --cgroup)
  fi
  echo $$ >"$dir/run/$node.pid"
  mapfile -t slurmd_env <"$dir/etc/slurmd.env"
  # `&` has these signals ignored, and Slurm 26.05 would hand that on to every task.
  exec "${apart[@]}" env --default-signal=INT,QUIT "${slurmd_env[@]}" slurmd -D -N "$node" \
    >"$dir/log/$node.out" 2>&1
fi

hostname head
private_mounts
for file in hosts passwd group; do
  mount --bind "$dir/etc/$file" "/etc/$file"
done
# Without an address of its own a bridge takes its lowest port's, which changes as nodes join.
ip -batch - <<IP
link set lo up
link add bridge address 02:00:00:00:00:01 type bridge
address add 10.77.0.1/16 dev bridge
link set bridge up
IP

start_munged head
slurmctld -D >"$dir/log/head.out" 2>&1 </dev/null &
until scontrol ping >/dev/null 2>&1; do
  kill -0 $!
  sleep 0.05
done
for ((index = 1; index <= count; index++)); do
  unshare --net --uts --ipc --mount bash "$0" "$dir" "$count" "$index" </dev/null &
done
echo booted
read -r _ || true
