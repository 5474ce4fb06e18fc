#!/bin/bash
# make_deb.sh ROOT FOLDER VERSION ARCHIVE...: packs what `make install` has put under ROOT into
# FOLDER/asprof-sys_VERSION_ARCHITECTURE.deb. Each ARCHIVE is a library that is linked in.
# The package is for the GNU system type $TARGET, whose strip is $STRIP.
# It asks for glibc $OLDEST_GLIBC, or a later one if the program needs it.
set -euo pipefail
shopt -s inherit_errexit
umask 022
here=$(dirname "$(realpath "$0")") root=$(realpath "$1") folder=$(realpath "$2") version=$3
shift 3
docs=usr/share/doc/asprof-sys
cd "$root"

# dpkg-shlibdeps would ask for the release in which libc took over the functions of libpthread.
needed_glibc() {
    { readelf --wide --dyn-syms usr/bin/asprof-sys usr/lib/asprof-sys/*.so |
        grep -oP '@GLIBC_\K[0-9.]+' && echo "$OLDEST_GLIBC"; } | sort -V | tail -1
}

mkdir DEBIAN
"$STRIP" --strip-unneeded usr/bin/asprof-sys
gzip -9n usr/share/man/man1/asprof-sys.1
rm $docs/LICENSE
"$here/../library_notices.sh" $docs "$@"

built_using=$(paste -sd, $docs/library-versions)
depends="libc6 (>= $(needed_glibc))"
architecture=$(dpkg-architecture --target-type "$TARGET" --query DEB_TARGET_ARCH)
size=$(du -sk --apparent-size . | cut -f1)

install -m 755 "$here/postinst.sh" DEBIAN/postinst
install -m 755 "$here/prerm.sh" DEBIAN/prerm
find etc -type f -printf '/%p\n' >DEBIAN/conffiles
find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@SIZE@/$size/" \
    -e "s/@DEPENDS@/$depends/; s/@BUILT_USING@/${built_using//,/, }/" "$here/control" >DEBIAN/control
dpkg-deb --root-owner-group -Zxz --build . "$folder"
