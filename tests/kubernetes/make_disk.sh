#!/bin/bash
# make_disk.sh BUILD FILE: packs the node's file system into FILE, and puts its kernel beside that.
set -euo pipefail
node=$1/kubernetes file=$2 here=$(dirname "$0")

root=$node/root
trap 'rm -rf "$root"' EXIT
rm -rf "$root" "$file"
cp -al "$node/packages" "$root"
mkdir -p "$root"/{dev,proc,run,scenarios,sys,tmp,var/log/containers,etc/cni/net.d,node/cgi-bin}
cp -al "$node/images" "$root/node"
cp "$node"/kernel/lib/modules/*/kernel/fs/overlayfs/overlay.ko "$here"/node/*.{toml,yaml} "$root/node"
cp "$node/kubelet/bin/kubelet" "$root/usr/bin"
cp "$here/../vm/init.sh" "$root/init"
cp "$here/node/kubernetes.sh" "$root/scenarios"
cp "$here/node/network.conflist" "$root/etc/cni/net.d"
cp "$here/node/keep.sh" "$root/node/cgi-bin"
PYTHONPATH=$here/../e2e "$PYTHON" "$here/static_pod.py" >"$root/node/asprof-sys.json"
mke2fs -q -t ext4 -O ^has_journal -d "$root" "$file" 4G
cp "$node"/kernel/boot/vmlinuz-* "$node/vmlinuz"
