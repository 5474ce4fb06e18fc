#!/bin/sh
# Ends the service before its program goes. The recordings stay.
set -e

if [ "$1" = remove ] && [ -z "${DPKG_ROOT-}" ] && [ -d /run/systemd/system ]; then
    deb-systemd-invoke stop asprof-sys.service || true
    systemctl --quiet disable asprof-sys.service || true
fi
