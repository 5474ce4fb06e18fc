#!/bin/bash
# fetch_kernel.sh SERIES FILE: unpacks Debian's newest cloud kernel of a series, such as 6.1, to FILE.
# The series `backports` is the newest of Debian 13's backports. Nothing is installed.
# The modules that the tests load go to modules/RELEASE beside FILE.
set -euo pipefail
series=$1 file=$2

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
echo "APT::Sandbox::User \"$(id -un)\";" >"$folder/apt.conf"

give_up() {
    echo "$1, or put a kernel image at $file" >&2
    exit 1
}

# Gives apt lists of its own, from the mirror that this machine uses for Debian's main archive.
use_backports() {
    local mirror keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
    [ -n "$mirror" ] || give_up "apt knows no mirror of Debian: run 'apt-get update' on Debian"
    mkdir -p "$folder"/{lists/partial,empty}
    echo "deb [signed-by=$keyring] $mirror trixie-backports main" >"$folder/sources.list"
    cat >>"$folder/apt.conf" <<END
Dir::Etc::SourceList "$folder/sources.list";
Dir::Etc::SourceParts "$folder/empty";
Dir::State::Lists "$folder/lists";
Dir::State::status "/dev/null";
Dir::Cache "$folder";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END
    apt-get -c "$folder/apt.conf" -q --error-on=any update
}

if [ "$series" = backports ]; then
    use_backports
    name='linux-binary-'
    remedy="choose a mirror that has trixie-backports"
else
    name="linux-image-${series/./\\.}\."
    remedy="run 'apt-get update' on Debian 12 with its security archive"
fi
package=$(apt-cache -c "$folder/apt.conf" search --names-only "^${name}[0-9].*-cloud-amd64\$" |
    cut -d' ' -f1 | sort -V | tail -1)
[ -n "$package" ] || give_up "apt knows no cloud kernel $series: $remedy"
(cd "$folder" && apt-get -c apt.conf -q download "$package")
dpkg-deb --fsys-tarfile "$folder"/*.deb >"$folder/files.tar"
# Backports keep theirs in another package.
if [ "$series" != backports ]; then
    tar -xf "$folder/files.tar" -C "$(dirname "$file")" --wildcards '*/'{brd,loop,dummy}'.ko*' \
        --transform 's,.*/\(modules/[^/]*\)/.*/,\1/,'
    find "$(dirname "$file")/modules" -name '*.xz' -exec unxz -f {} +
fi
tar -xOf "$folder/files.tar" --wildcards '*/vmlinuz*' >"$file"
