#!/bin/bash
# make_initramfs.sh BUILD FILE: packs the guest's whole file system into FILE.
set -euo pipefail
build=$1 file=$2

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir -p "$root"/{bin,classes,dev,proc,run,scenarios,sys,tmp}
cp "$(dirname "$0")/init.sh" "$root/init"
cp "$(dirname "$0")"/{basic,host,modules,native,preemption}.sh "$root/scenarios"
cp "$(command -v busybox)" "$(command -v nice)" "$(command -v prlimit)" "$build"/{asprof-sys,libasprof-agent.so} "$root/bin"
cp "$build"/workloads/{known_calls,crowd,confined,allocating,native_locks,map_reader} "$root/bin"
cp "$(command -v setpriv)" "$root/bin/with-rights"
cp "$build"/workloads/{FullHeap*,Quarrel*,ThrowingCrowd}.class "$root/classes"
cp "$build"/tags/Sleepers*.class "$root/classes"
cp "$build/asprof-sys.jar" "$root"
cp -rL "$build/vm/java" "$root/java"
[ ! -d "$build/vm/modules" ] || cp -r "$build/vm/modules" "$root"

# ldd fails on a static program.
{ ldd "$root"/bin/* "$root"/java/{bin/java,lib/*.so,lib/server/libjvm.so} 2>/dev/null || true; } |
    grep -o '\s/[^ ]* (' | tr -d ' \t(' | grep -v "^$root" | sort -u |
    xargs cp -L --parents -t "$root"
(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$file"
