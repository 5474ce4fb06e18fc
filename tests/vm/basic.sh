# shellcheck shell=dash
# Part of init.sh, for test_basic.py: what the sampler's basic build does in a way of its own.

mount -t tracefs trace /sys/kernel/tracing

# Each event has a total of its own, which shows that each hit is told the right one. The worker is
# a child of the command.
many_events() {
    probe=uprobe:/bin/crowd:probed_function
    asprof-sys start -f many.data \
        -e "$probe,syscalls:sys_enter_getppid,task:task_rename,kprobe:__x64_sys_getppid_[k]" \
        -- sh -c 'crowd 4 400 /tmp/call; touch /tmp/called; exec sleep 600' || return
    await has_frame $probe warm_up
    touch /tmp/call
    await test -e /tmp/called
    asprof-sys stop -o flat=1
}
step many many_events

has_enough() {
    asprof-sys dump -o collapsed -e cpu | awk '
        /Sleepers.(heavy|light)/ { java += $NF }
        /inner_spin/ { native += $NF }
        END { exit !(java >= 400 && native >= 400) }'
}

# The workloads are stopped while the collector starts and ends, to leave it the CPUs.
splits() {
    asprof-sys start -f splits.data -p $java,$native -e cpu -i 2ms --wall 100ms -j 5000 \
        --java outside || return
    kill -CONT $java $native
    await has_frame wall Sleepers.descend
    await has_enough
    kill -STOP $java $native
    asprof-sys stop -o flat=1
}

# Interpreted, the sleeper's frames are more than a snapshot holds. Both sides of the split must run
# the same copy of spin: QEMU takes three times as long for a loop that crosses a page.
nice -n 10 /java/bin/java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xmx32m \
    -XX:CompileCommand=dontinline,Sleepers::spin \
    -XX:CompileCommand=exclude,Sleepers::descend -cp /classes:/asprof-sys.jar Sleepers >java.out 2>&1 &
java=$!
until grep -q ready java.out || ! kill -0 $java; do sleep 0.2; done
nice -n 10 known_calls spin 600 >spin.out &
native=$!
await grep -q ready spin.out
kill -STOP $java $native
step splits splits
step stalls asprof-sys record -f stalls.data -e stalls -d 0.3 -p $java
kill -KILL $java $native

step little-locked-memory prlimit --memlock=65536 with-rights --bounding-set -sys_resource \
    asprof-sys record -f locked.data -- true

with-rights --reuid 1000 sleep 600 &
await grep -q sleep /proc/$!/comm
step untraceable with-rights --bounding-set -sys_ptrace \
    asprof-sys record -f untraceable.data -e wall -d 0.3 -p $!

# shellcheck source=/dev/null
. /scenarios/native.sh
