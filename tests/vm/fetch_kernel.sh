#!/bin/bash
# fetch_kernel.sh SERIES FILE: unpacks Debian's newest cloud kernel of a series, such as 6.1, to FILE.
# The series `backports` is the newest of Debian 13's backports. Nothing is installed.
# The modules that the tests load go to modules/RELEASE beside FILE.
set -euo pipefail
series=$1 file=$2

name="linux-image-${series/./\\.}\."
case $series in
5.10) suite=bullseye ;;
6.1) suite=bookworm ;;
6.12) suite=trixie ;;
backports) suite=trixie-backports name=linux-binary- ;;
*)
    echo "no release of Debian is known to have Linux $series: put a kernel image at $file" >&2
    exit 1
    ;;
esac

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
"$(dirname "$0")/fetch_packages.sh" --alone "$suite" amd64 "$folder" "^${name}[0-9].*-cloud-amd64\$"

# Backports keep theirs in another package.
find "$folder" -regextype egrep -regex '.*/(brd|loop|dummy)\.ko(\.xz)?' | while read -r module; do
    release=${module#"$folder"*/modules/}
    modules=$(dirname "$file")/modules/${release%%/*}
    mkdir -p "$modules"
    xzcat -f "$module" >"$modules/$(basename "$module" .xz)"
done
cp "$(find "$folder" -name 'vmlinuz*' -type f -print -quit)" "$file"
