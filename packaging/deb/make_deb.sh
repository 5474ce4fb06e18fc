#!/bin/bash
# make_deb.sh ROOT FOLDER VERSION ARCHIVE...: packs what `make install` has put under ROOT into
# FOLDER/asprof-sys_VERSION_ARCHITECTURE.deb. Each ARCHIVE is a library that is linked in.
set -euo pipefail
shopt -s inherit_errexit
umask 022
here=$(dirname "$(realpath "$0")") root=$(realpath "$1") folder=$(realpath "$2") version=$3
shift 3
docs=usr/share/doc/asprof-sys
cd "$root"

# dpkg-shlibdeps wants to be in a source package.
shared_libraries() (
    source=$(mktemp -d)
    trap 'rm -r "$source"' EXIT
    cd "$source"
    mkdir debian
    touch debian/control
    dpkg-shlibdeps -O "$root/usr/bin/asprof-sys" "$root"/usr/lib/asprof-sys/*.so |
        sed 's/^shlibs:Depends=//'
)

mkdir DEBIAN
strip --strip-unneeded usr/bin/asprof-sys
gzip -9n usr/share/man/man1/asprof-sys.1
rm $docs/LICENSE
"$here/../library_notices.sh" $docs "$@"

built_using=$(paste -sd, $docs/library-versions)
depends=$(shared_libraries)
size=$(du -sk --apparent-size . | cut -f1)

install -m 755 "$here/postinst.sh" DEBIAN/postinst
install -m 755 "$here/prerm.sh" DEBIAN/prerm
find etc -type f -printf '/%p\n' >DEBIAN/conffiles
find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$(dpkg --print-architecture)/; s/@SIZE@/$size/" \
    -e "s/@DEPENDS@/$depends/; s/@BUILT_USING@/${built_using//,/, }/" "$here/control" >DEBIAN/control
dpkg-deb --root-owner-group -Zxz --build . "$folder"
