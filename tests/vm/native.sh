# shellcheck shell=dash
# Part of init.sh, for test_native.py: nativemem and nativelock. Before Linux 6.6 each breakpoint
# is a perf event of its own.

mkfifo /tmp/memory /tmp/locks
allocating </tmp/memory >allocating.out &
allocator=$!
native_locks </tmp/locks >locks.out &
exec 3>/tmp/memory 4>/tmp/locks
locker=$!
await grep -q ready allocating.out
await grep -q ready locks.out

is_probed() {
    echo touch >&3
    has_frame nativemem touch
}

leaking_and_waiting() {
    asprof-sys start -f native.data -p $allocator,$locker -e nativemem,nativelock --probe-time 100 ||
        return
    await is_probed
    echo stream >&3
    echo >&4
    await grep -q "done" allocating.out
    await grep -q waited locks.out
    asprof-sys stop -o flat=1
}

step native leaking_and_waiting
