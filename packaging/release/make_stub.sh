#!/bin/bash
# make_stub.sh GLIBC PATTERN FILE COMPILER...: makes a library to link against, and never to run.
#
# glibc 2.34 moved the functions of libpthread and libdl into libc, and gave them new versions beside
# the old. FILE offers those whose names match PATTERN, in the library and with the version that they
# had in release GLIBC. It leaves out any whose old version is other code than the new.
set -euo pipefail
oldest=$1 pattern=$2 file=$3
shift 3

readelf --wide --dyn-syms "$("$@" -print-file-name=libc.so.6)" | awk -v oldest="$oldest" \
    -v pattern="$pattern" -v code="$file.c" -v script="$file.map" '
    function rank(version, parts) {
        split(version, parts, ".")
        return parts[1] * 1e6 + parts[2] * 1e3 + parts[3]
    }
    $4 == "FUNC" && $8 ~ pattern && split($8, symbol, "@+GLIBC_") == 2 {
        name = symbol[1]
        if (rank(symbol[2]) > rank(oldest) && $8 ~ /@@/)
            moved[name] = $2
        else if (rank(symbol[2]) <= rank(oldest) && rank(symbol[2]) > rank(old[name, $2]))
            old[name, $2] = symbol[2]
    }
    END {
        for (name in moved) {
            if (version = old[name, moved[name]]) {
                print "void " name "(void) {}" >code
                names[version] = names[version] " " name ";"
            }
        }
        for (version in names)
            print "GLIBC_" version " {" names[version] " };" >script
    }'
"$@" -shared -nostdlib -fno-builtin -Wl,-soname,"$(basename "$file")" \
    -Wl,--version-script,"$file.map" -o "$file" "$file.c"
