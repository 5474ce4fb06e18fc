#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It runs the file of scenarios that the kernel's command line names, and
# sends what they leave in /results through the second serial port, for the tests to judge.
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
chmod 1777 /tmp
mkdir -m 777 /results
cd /results || exit

# step NAME COMMAND...: keeps the command's output and exit status.
step() {
    name=$1
    shift
    echo "$(cut -d' ' -f1 /proc/uptime) $name"
    "$@" >"$name.out" 2>&1
    echo $? >"$name.status"
}

record() {
    name=$1
    shift
    step "$name" asprof-sys record -f "$name.data" "$@"
}

# await COMMAND...: until it succeeds, or so often that the test may as well say what is missing.
await() {
    for _ in $(seq 40); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.5
    done
}

has_frame() {
    asprof-sys dump -o collapsed -e "$1" | grep -q "$2"
}

export ASPROF_BPF_LOG=1
# shellcheck source=/dev/null
. "/scenarios/${scenarios:?}.sh"

dmesg >dmesg.out
stty -F /dev/ttyS1 raw 115200
tar -cz . >/dev/ttyS1
poweroff -f
