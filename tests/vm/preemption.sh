# shellcheck shell=dash
# Part of init.sh, for test_preemption.py: threads preempt each other inside the BPF programs.

mount -t debugfs debug /sys/kernel/debug
mount -t tracefs trace /sys/kernel/tracing
step release uname -r
step preemption cat /sys/kernel/debug/sched/preempt
step cpus cat /sys/devices/system/cpu/online

in_kernel='syscalls:sys_enter_getppid,task:task_rename,kprobe:__x64_sys_getppid_[k]'

calling_crowd() {
    probe=uprobe:crowd:probed_function
    asprof-sys start -f crowd.data -p $native -e "$probe,$in_kernel" --wall 1s || return
    await has_frame $probe warm_up
    known_calls syscalls 2000 </dev/null
    touch /tmp/call
    wait $native
    asprof-sys stop -o flat=1
}

# Chance decides whether the reader is preempted in its system call.
hidden_crowd() {
    nice -n 19 map_reader &
    reader=$!
    for _ in $(seq 12); do
        record hiding -e "$in_kernel,syscalls:sys_exit_getppid" -- nice -n 19 crowd 32 1200 /tmp/call
        grep -Eq 'hid ([3-9][0-9]{2}|[0-9]{4}) .* kprobe:' hiding.out && break
    done
    kill $reader
}

throwing_crowd() {
    asprof-sys start -f exceptions.data -p $java -e exceptions --java outside || return
    await has_frame exceptions ThrowingCrowd.warmUp
    touch /tmp/throw
    until grep -q "done" java.out || ! kill -0 $java; do sleep 0.2; done
    asprof-sys stop -o flat=1
}

# The workloads are nice, so that the collector keeps up, and preempts them whenever it wakes.
nice -n 19 crowd 32 1200 /tmp/call &
native=$!
until grep -q crowd /proc/$native/comm; do sleep 0.2; done
step crowd calling_crowd
case $(uname -r) in
[56].*) ;;
*) hidden_crowd ;;
esac
record forbidden -e kprobe:exc_int3 -- true

nice -n 19 /java/bin/java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xmx32m \
    -cp /classes ThrowingCrowd 16 1000 /tmp/throw >java.out 2>&1 &
java=$!
until grep -q ready java.out || ! kill -0 $java; do sleep 0.2; done
step exceptions throwing_crowd
