# shellcheck shell=dash
# Part of init.sh, for test_modules.py: kernel code that comes and goes during a recording.

modules=/modules/$(uname -r)

# read_from DEVICE FRAME: in processes that have the device's name, until that frame was sampled.
read_from() {
    ln -s /bin/busybox "/tmp/$1"
    for _ in $(seq 20); do
        sh -c "echo \$\$ >/sys/fs/cgroup/readers/cgroup.procs
            exec -a dd /tmp/$1 if=/dev/$1 of=/dev/null iflag=direct bs=4k count=1000"
        has_frame cpu "^\[$1 .*$2" && return
    done
}

# The kernel gives loop the addresses that brd has left.
swap_modules() {
    insmod "$modules/dummy.ko" || return
    mkdir /sys/fs/cgroup/readers
    asprof-sys start --cgroup /readers -i 1ms -f modules.data || return
    insmod "$modules/brd.ko" && read_from ram0 brd_submit_bio
    rmmod brd
    truncate -s 4M /tmp/disk
    insmod "$modules/loop.ko" && losetup /dev/loop0 /tmp/disk && read_from loop0 loop_queue_rq
    asprof-sys stop -o flat=1
}

if [ -d "$modules" ]; then step modules swap_modules; fi
