#!/bin/bash
# fetch_packages.sh [--alone] SUITE ARCHITECTURE FOLDER PACKAGE...: unpacks Debian's packages into FOLDER,
# with those that they depend on unless --alone is given. Nothing is installed, and no script of theirs runs.
# A PACKAGE that begins with ^ is a regular expression, and stands for the newest name that it matches.
set -euo pipefail
alone=
[ "$1" != --alone ] || { alone=yes && shift; }
suite=$1 architecture=$2 folder=$3
shift 3

give_up() {
    echo "$1" >&2
    exit 1
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists/partial,archives/partial,empty} "$folder"

# Gives apt lists of its own, from the mirror that this machine uses for Debian's main archive.
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
[ -n "$mirror" ] || give_up "apt knows no mirror of Debian: run 'apt-get update' on Debian"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$work/sources.list"
cat >"$work/apt.conf" <<END
APT::Sandbox::User "$(id -un)";
APT::Architecture "$architecture";
#clear APT::Architectures;
APT::Architectures { "$architecture"; };
Acquire::Languages "none";
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "$work/empty";
Dir::State::Lists "$work/lists";
Dir::State::status "/dev/null";
Dir::Cache "$work";
Dir::Cache::pkgcache "pkgcache.bin";
Debug::NoLocking "true";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END
apt-get -c "$work/apt.conf" -qq --error-on=any update ||
    give_up "apt cannot list $suite for $architecture: choose a mirror that has it"

packages=()
for wanted in "$@"; do
    name=$wanted
    [[ $wanted != ^* ]] ||
        name=$(apt-cache -c "$work/apt.conf" search --names-only "$wanted" | cut -d' ' -f1 | sort -V | tail -1)
    [ -n "$name" ] || give_up "$suite has no package for $architecture that matches $wanted"
    packages+=("$name")
done

if [ -n "$alone" ]; then
    (cd "$work/archives" && apt-get -c "$work/apt.conf" -qq download "${packages[@]}")
else
    apt-get -c "$work/apt.conf" -qq install --download-only --no-install-recommends "${packages[@]}"
fi
for archive in "$work"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$archive" | tar -x --keep-directory-symlink -C "$folder"
done
