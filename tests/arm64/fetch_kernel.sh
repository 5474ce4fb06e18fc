#!/bin/bash
# fetch_kernel.sh NAME FOLDER: unpacks one of Debian's arm64 kernels to FOLDER/image, and to
# FOLDER/modules what it needs to reach the guest's disk and port.
set -euo pipefail
name=$1 folder=$2
case $name in
6.1) suite=bookworm flavour=cloud-arm64 ;;
6.12) suite=trixie flavour=cloud-arm64 ;;
6.12-16k) suite=trixie flavour=arm64-16k ;;
*) echo "no kernel is known as $name: put an image at $folder/image" >&2 && exit 1 ;;
esac
series=${name%-*}

files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT
"$(dirname "$0")/../vm/fetch_packages.sh" --alone "$suite" arm64 "$files" \
    "^linux-image-${series/./\\.}\.[0-9]+[-+][a-z0-9+]+-$flavour\$"

# The names of the files give the order in which to load them.
count=10
take_module() {
    local file needed
    file=$(find "$files" -name "$1.ko*" -o -name "${1//_/-}.ko*")
    [ -n "$file" ] || return 0
    xz -dcf "$file" >"$files/$1.plain"
    rm "$file"
    for needed in $(grep -aoP '\x00depends=\K[^\x00]*' "$files/$1.plain" | tr , ' '); do
        take_module "$needed"
    done
    mv "$files/$1.plain" "$folder/modules/$((count++))-$1.ko"
}

rm -rf "$folder"
mkdir -p "$folder/modules"
for module in virtio_pci virtio_console virtio_blk crc32c_generic ext4; do
    take_module $module
done
(cd "$folder" && find modules | cpio --quiet -o -H newc -R 0:0 >modules.cpio)
cp "$files"/boot/vmlinuz-* "$folder/image"
