#!/bin/bash
# make_initramfs.sh FILE BUILD BUSYBOX CLASSES WORKLOAD...: packs what changes from one build to the
# next. BUILD is the arm64 build. The libraries and the JDKs are on the disk.
set -euo pipefail
file=$1 build=$2 busybox=$3 classes=$4
shift 4

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir -p "$root"/{bin,debian,dev,proc,run,sys,var/cache,workloads}
mkdir -m 1777 "$root/tmp"
ln -s debian/{usr,usr/lib,etc} "$root"
cp "$(dirname "$0")/init.sh" "$root/init"
cp "$busybox" "$build"/{libasprof-agent.so,asprof-sys.jar} "$root/bin"
aarch64-linux-gnu-strip --strip-debug -o "$root/bin/asprof-sys" "$build/asprof-sys"
cp "$classes"/*.class "$@" "$root/workloads"
(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$file"
