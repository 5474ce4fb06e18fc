#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It runs the scripts that arm_guest.py sends through a port, one at a
# time. Each way, a message is a line with a size, and then a tar archive of that size.
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tracefs tracefs /sys/kernel/tracing
for module in /modules/*.ko; do
    insmod "$module"
done
until [ -e /dev/vda ] && [ -e /dev/vport0p1 ]; do sleep 0.1; done
mount -t ext4 -o ro /dev/vda /debian
export PATH=/bin:/workloads ASPROF_BPF_LOG=1

exec 3<>/dev/vport0p1
echo ready >&3
count=0
while read -r size <&3; do
    count=$((count + 1))
    mkdir -m 777 /run/$count
    cd /run/$count || break
    head -c "$size" <&3 | tar -x
    sh -e script </dev/null >output 2>&1 3<&-
    echo $? >status
    dmesg -c >kernel.log
    tar -cf /run/answer .
    stat -c %s /run/answer >&3
    cat /run/answer >&3
done
poweroff -f
