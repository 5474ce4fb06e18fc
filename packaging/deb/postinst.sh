#!/bin/sh
# Lets a service that is running already go on with the new program. Starts none.
set -e

if [ "$1" = configure ] && [ -z "${DPKG_ROOT-}" ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
    deb-systemd-invoke try-restart asprof-sys.service || true
fi
