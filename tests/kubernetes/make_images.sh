#!/bin/bash
# make_images.sh BUILD: writes the node's container images to BUILD/kubernetes/images. Ours is made by `make image`.
set -euo pipefail
build=$1
node=$(realpath "$build/kubernetes")

export BUILDAH_ISOLATION=chroot
buildah=(buildah --root "$node/storage" --runroot "$node/storage/run" --storage-driver vfs)
trap 'rm -rf "$node/storage"' EXIT
rm -rf "$node"/{images,storage}
mkdir "$node/images"

# add_image NAME BASE FOLDER...: copies each folder to the image's root.
add_image() {
    local name=$1 container
    container=$("${buildah[@]}" from --pull-never "$2")
    for folder in "${@:3}"; do "${buildah[@]}" copy -q "$container" "$folder" /; done
    "${buildah[@]}" config --env PATH=/usr/local/bin:/usr/bin:/usr/sbin --cmd '/busybox sleep 9999999' "$container"
    "${buildah[@]}" commit -q --rm "$container" "localhost/$name"
}

mkdir -p "$node"/storage/{pause,shop}
cp "$node/packages/bin/busybox" "$node/storage/pause"
cp -rL "$build/vm/java" "$build/workloads/Split.class" "$node/storage/shop"
add_image pause scratch "$node/storage/pause"
add_image debian scratch "$node/debian"
add_image shop localhost/debian "$node/storage/shop"
${MAKE:-make} image BUILD="$build" IMAGE=localhost/asprof-sys IMAGE_BUILDER="${buildah[*]}" IMAGE_BASE=localhost/debian

for name in pause shop asprof-sys; do
    "${buildah[@]}" push -q "localhost/$name" "docker-archive:$node/images/$name.tar:localhost/$name"
done
