# shellcheck shell=dash
# Part of init.sh, for test_kernels.py: the true whole host, and the kernel's settings.

as_user() {
    with-rights --reuid 1000 --regid 1000 --clear-groups "$@"
}

# Starts a recording, and sets $collector. pidof would also give its parsers.
start_collector() {
    started=$(asprof-sys start "$@" 2>&1)
    echo "$started"
    collector=$(echo "$started" | sed -n 's/.*in the background (pid \([0-9]*\)).*/\1/p')
    test -n "$collector"
}

set_cpu() {
    echo "$1" >/sys/devices/system/cpu/cpu1/online
}

# on_that_cpu FRAME WORK...: runs known_calls there until the recording has the frame.
on_that_cpu() {
    frame=$1
    shift
    taskset 2 known_calls "$@" </dev/null &
    await has_frame cpu "$frame"
    kill $!
}

# A CPU is offline at the start. It comes back while the collector can open nothing, idles, and runs
# a program. It goes and comes back while the collector is not looking, runs another, and goes again.
hotplug() {
    set_cpu 0
    start_collector --sampler "$1" -f "hotplug-$1.data" || return
    limit=$(prlimit --pid "$collector" --nofile --output SOFT --noheadings --raw)
    prlimit --pid "$collector" --nofile=3:
    set_cpu 1
    await sh -c "asprof-sys info hotplug-$1.data | grep 'online is not sampled'"
    prlimit --pid "$collector" --nofile="$limit":
    sleep 1.5
    on_that_cpu inner_spin spin 600

    kill -STOP "$collector"
    set_cpu 0
    set_cpu 1
    kill -CONT "$collector"
    on_that_cpu make_syscalls syscalls 100000000000
    set_cpu 0
    asprof-sys stop -o flat=1
}

# The workloads are stopped while the collector starts and ends, to leave it the CPUs.
java_events() {
    start_collector -f events.data -p $java -e cpu,lock,exceptions,stalls || return
    await sh -c "grep asprof-shared /proc/$collector/maps"
    kill -CONT $java
    await grep asprof-shared /proc/$java/maps
    await has_frame lock Quarrel.queue
    await has_frame exceptions Quarrel.fail
    await has_frame stalls 'Quarrel.queue.*blamed: main.*Quarrel.main'
    await sh -c 'asprof-sys info --json events.data | grep "\"agreed\": [1-9]"'
    kill -STOP $java
    asprof-sys stop -o flat=1
}

signal_workloads() {
    for pid in $workloads; do kill "-$1" "$pid"; done
}

has_enough_of_each() {
    asprof-sys dump -o collapsed -e cpu | awk '
        /Quarrel.compute/ { java += $NF }
        /inner_spin/ { native += $NF }
        /^.kworker/ { kernel += $NF }
        END { exit !(java >= 60 && native >= 100 && kernel >= 10) }'
}

whole_host() {
    asprof-sys start "$@" || return
    signal_workloads CONT
    await has_enough_of_each
    signal_workloads STOP
    asprof-sys stop -o flat=1
}

# Emulation makes each run of the collector cost seconds, so one recording serves several tests.
for sampler in bpf perf; do
    step "hotplug-$sampler" hotplug $sampler
    set_cpu 1
done

# A JVM in a container's set-up, with the limits of cgroup version 2.
echo '+pids +memory' >/sys/fs/cgroup/cgroup.subtree_control
pod=/sys/fs/cgroup/pod
mkdir -p $pod/jvm
sh -c "echo \$\$ >$pod/jvm/cgroup.procs; exec confined container /java/bin/java -XX:+UseSerialGC \
    -Xint -Xmx32m -cp /classes FullHeap idle" >confined.out 2>&1 &
confined=$!
until grep -q ready confined.out || ! kill -0 $confined; do sleep 0.2; done
cat $pod/pids.current >$pod/pids.max
step few-threads asprof-sys perf-map -p $confined -f /tmp/map
echo max >$pod/pids.max
echo $(($(cat $pod/memory.current) + 8000000)) >$pod/memory.max
step little-memory asprof-sys perf-map -p $confined -f /tmp/map
echo max >$pod/memory.max
step attach asprof-sys perf-map -p $confined -f attach.map
kill -KILL $confined

# Its parent reaps it at once, and these kernels tell a pidfd nothing.
sh -c 'sleep 600 & echo $! >/tmp/pid; wait' &
await test -s /tmp/pid
{ await test -e death.data && kill -SYS "$(cat /tmp/pid)"; } &
record death -p "$(cat /tmp/pid)" -d 60

# Debian's kernels forbid perf events to users unless this is lowered.
step check-forbidden as_user asprof-sys check
echo 1 >/proc/sys/kernel/yama/ptrace_scope
step user-wall as_user sh -c 'sleep 600 & asprof-sys record -f user-wall.data -e wall -d 1 -p $!; kill $!'
echo 2 >/proc/sys/kernel/perf_event_paranoid
step user-command as_user asprof-sys record -f user-command.data -e wall -- sh -c 'known_calls spin 2; exit'
echo 0 >/proc/sys/kernel/yama/ptrace_scope

rate=$(cat /proc/sys/kernel/perf_event_max_sample_rate)
echo 100 >/proc/sys/kernel/perf_event_max_sample_rate
step user as_user asprof-sys record -f user.data -i 1ms -- known_calls spin 2
echo 2 >/proc/sys/kernel/kptr_restrict
record hidden -i 1ms -- dd if=/dev/zero of=/dev/null bs=1M count=300
echo "$rate" >/proc/sys/kernel/perf_event_max_sample_rate

nice -n 10 /java/bin/java -agentpath:/bin/libasprof-agent.so -XX:+UseSerialGC \
    -XX:TieredStopAtLevel=1 -Xmx32m -cp /classes Quarrel >java.out 2>&1 &
java=$!
until grep -q ready java.out || ! kill -0 $java; do sleep 0.2; done
kill -STOP $java
step check asprof-sys check -p Quarrel
step events java_events

mkdir /sys/fs/cgroup/service
# The workloads are nice, or on a slow machine they would outrun the emulated collector.
nice -n 10 known_calls spin 600 >/dev/null &
native=$!
echo $native >/sys/fs/cgroup/service/cgroup.procs
record cgroup -d 1 --cgroup /service

echo 0 >/proc/sys/kernel/kptr_restrict
# Each write makes a kernel thread work on every CPU.
nice -n 10 sh -c 'while :; do echo 1 >/proc/sys/vm/stat_refresh; done' &
workloads="$java $native $!"
signal_workloads STOP
step host-bpf whole_host -f host-bpf.data --wall 200ms
step host-perf whole_host -f host-perf.data --sampler perf

# Last, since it cannot be undone.
mount -t securityfs none /sys/kernel/security
echo confidentiality >/sys/kernel/security/lockdown
umount /sys/kernel/security
step check-locked asprof-sys check
record locked -- known_calls spin 1
