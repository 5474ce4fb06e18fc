#!/bin/bash
# library_notices.sh FOLDER ARCHIVE...: puts into FOLDER the licences and the versions of the
# libraries that are linked in, as Debian's packages of those archives give them.
set -euo pipefail
folder=$1
shift

mapfile -t archives < <(for archive; do realpath "$(gcc -print-file-name="$archive")"; done)
owners=$(dpkg-query --search "${archives[@]}" | cut -d: -f1 | sort -u)
mapfile -t packages <<<"$owners"
install -m 644 "$(dirname "$0")/deb/copyright" "$folder"
for package in "${packages[@]}"; do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$folder/libraries/${package%-dev}"
done
dpkg-query --show -f '${source:Package} (= ${source:Version})\n' "${packages[@]}" |
    sort -u >"$folder/library-versions"
