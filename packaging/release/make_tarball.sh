#!/bin/bash
# make_tarball.sh GLIBC ROOT FILE ARCHIVE...: packs what `make install` has put under ROOT into FILE,
# unless some part needs a later release than GLIBC. Each ARCHIVE is a library that is linked in.
set -euo pipefail
umask 022
packaging=$(dirname "$(dirname "$(realpath "$0")")") oldest=$1 root=$2 file=$(realpath "$3")
shift 3
docs=share/doc/asprof-sys
cd "$root"

too_new=$(readelf --wide --dyn-syms bin/asprof-sys lib/asprof-sys/*.so |
    awk -v oldest="${oldest#2.}" 'split($8, symbol, "@+GLIBC_2[.]") == 2 && int(symbol[2]) > oldest { print $8 }')
if [ -n "$too_new" ]; then
    printf 'glibc %s lacks these. Build on Debian 12, or add them to old_glibc.c:\n%s\n' \
        "$oldest" "$too_new" >&2
    exit 1
fi

"$STRIP" --strip-unneeded bin/asprof-sys
"$packaging/library_notices.sh" $docs "$@"
# Unpacking a later release must not replace settings that were edited.
install -m 644 etc/default/asprof-sys $docs/asprof-sys.env
rm -r etc
tar --sort=name --owner=0 --group=0 --numeric-owner \
    --transform "s,^\.,$(basename "$file" .tar.gz)," -czf "$file" .
