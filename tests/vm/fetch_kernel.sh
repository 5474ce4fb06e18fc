#!/bin/bash
# fetch_kernel.sh SERIES FILE: unpacks Debian's newest cloud kernel of a series, such as 6.1, to FILE.
# Nothing is installed.
set -euo pipefail
series=$1 file=$2

package=$(apt-cache search --names-only "^linux-image-${series/./\\.}\.[0-9].*-cloud-amd64\$" |
    cut -d' ' -f1 | sort -V | tail -1)
if [ -z "$package" ]; then
    echo "apt knows no cloud kernel $series: run 'apt-get update' on Debian 12 with its security" \
        "archive, or put a kernel image at $file" >&2
    exit 1
fi
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
(cd "$folder" && apt-get -q -o APT::Sandbox::User="$(id -un)" download "$package")
dpkg-deb --fsys-tarfile "$folder"/*.deb | tar -xO --wildcards './boot/vmlinuz-*' >"$file"
