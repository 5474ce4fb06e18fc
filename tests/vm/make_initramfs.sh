#!/bin/bash
# make_initramfs.sh BUILD FILE: packs the guest's whole file system into FILE.
set -euo pipefail
build=$1 file=$2

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir -p "$root"/{bin,classes,dev,proc,run,sys,tmp}
cp "$(dirname "$0")/init.sh" "$root/init"
cp "$(command -v busybox)" "$build"/{asprof-sys,libasprof-agent.so,workloads/known_calls} "$root/bin"
cp "$(command -v setpriv)" "$root/bin/with-rights"
cp "$build"/workloads/Quarrel*.class "$root/classes"
cp -rL "$build/vm/java" "$root/java"

# ldd fails on a static program.
{ ldd "$root"/bin/* "$root"/java/{bin/java,lib/*.so,lib/server/libjvm.so} 2>/dev/null || true; } |
    grep -o '\s/[^ ]* (' | tr -d ' \t(' | grep -v "^$root" | sort -u |
    xargs cp -L --parents -t "$root"
(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$file"
