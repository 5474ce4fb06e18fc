#!/bin/bash
# make_disk.sh FILE JDK...: makes the guest's disk, which holds Debian 13's libraries and these
# versions of the JDK, each from the newest release of Debian that has it.
set -euo pipefail
file=$1
shift
fetch=$(dirname "$0")/../vm/fetch_packages.sh

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
declare -A packages=([trixie]="libc6 libgcc-s1 libstdc++6 zlib1g musl")
for version; do
    case $version in
    11) suite=bullseye ;;
    17) suite=bookworm ;;
    *) suite=trixie ;;
    esac
    packages[$suite]+=" openjdk-$version-jre-headless"
done
for suite in "${!packages[@]}"; do
    # shellcheck disable=SC2086
    "$fetch" --alone "$suite" arm64 "$root" ${packages[$suite]}
done
printf '%s\n' root:x:0:0::/:/bin/sh user:x:1000:1000::/tmp:/bin/sh >"$root/etc/passwd"

rm -f "$file"
/sbin/mke2fs -q -t ext4 -O ^has_journal -b 4096 -d "$root" "$file" \
    "$(($(du -sm "$root" | cut -f1) + 64))M" >/dev/null
