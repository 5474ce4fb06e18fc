#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It runs each scenario, and sends what they leave in /results through
# the second serial port, for test_kernels.py to judge.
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

as_user() {
    with-rights --reuid 1000 --regid 1000 --clear-groups "$@"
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

# A CPU is offline at the start. It comes back, idles, runs a program, and goes again.
hotplug() {
    echo 0 >/sys/devices/system/cpu/cpu1/online
    asprof-sys start --sampler "$1" -f "hotplug-$1.data" || return
    echo 1 >/sys/devices/system/cpu/cpu1/online
    sleep 1.5
    taskset 2 known_calls spin 600 &
    await has_frame cpu inner_spin
    kill $!
    echo 0 >/sys/devices/system/cpu/cpu1/online
    asprof-sys stop -o flat=1
}

# The workloads are stopped while the collector starts and ends, to leave it the CPUs.
java_events() {
    asprof-sys start -f events.data -p $java -e cpu,lock,exceptions || return
    await sh -c "grep asprof-shared /proc/$(pidof asprof-sys)/maps"
    kill -CONT $java
    await grep asprof-shared /proc/$java/maps
    await has_frame lock Quarrel.queue
    await has_frame exceptions Quarrel.fail
    sleep 2
    kill -STOP $java
    asprof-sys stop -o flat=1
}

signal_workloads() {
    for pid in $workloads; do kill "-$1" "$pid"; done
}

whole_host() {
    asprof-sys start "$@" || return
    signal_workloads CONT
    await has_frame cpu Quarrel.compute
    signal_workloads STOP
    asprof-sys stop -o flat=1
}

# Emulation makes each run of the collector cost seconds, so one recording serves several tests.
export ASPROF_BPF_LOG=1
for sampler in bpf perf; do
    step "hotplug-$sampler" hotplug $sampler
    echo 1 >/sys/devices/system/cpu/cpu1/online
done

# Debian's kernels forbid perf events to users unless this is lowered.
step check-forbidden as_user asprof-sys check
echo 2 >/proc/sys/kernel/perf_event_paranoid

rate=$(cat /proc/sys/kernel/perf_event_max_sample_rate)
echo 100 >/proc/sys/kernel/perf_event_max_sample_rate
step user as_user asprof-sys record -f user.data -i 1ms -- known_calls spin 2
echo 2 >/proc/sys/kernel/kptr_restrict
record hidden -i 1ms -- dd if=/dev/zero of=/dev/null bs=1M count=300
echo "$rate" >/proc/sys/kernel/perf_event_max_sample_rate

/java/bin/java -agentpath:/bin/libasprof-agent.so -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xmx32m \
    -cp /classes Quarrel >java.out 2>&1 &
java=$!
until grep -q ready java.out || ! kill -0 $java; do sleep 0.2; done
kill -STOP $java
step check asprof-sys check -p Quarrel
step events java_events

mkdir /sys/fs/cgroup/service
known_calls spin 600 >/dev/null &
native=$!
echo $native >/sys/fs/cgroup/service/cgroup.procs
record cgroup -d 1 --cgroup /service

echo 0 >/proc/sys/kernel/kptr_restrict
# Each write makes a kernel thread work on every CPU.
while :; do echo 1 >/proc/sys/vm/stat_refresh; done &
workloads="$java $native $!"
signal_workloads STOP
step host-bpf whole_host -f host-bpf.data --wall 200ms
step host-perf whole_host -f host-perf.data --sampler perf

dmesg >dmesg.out
stty -F /dev/ttyS1 raw 115200
tar -cz . >/dev/ttyS1
poweroff -f
