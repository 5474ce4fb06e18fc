# shellcheck shell=dash
# Every script in the guest begins with this.

started=
trap 'kill -KILL $started 2>/dev/null || true' EXIT

# start NAME COMMAND...: runs it until the script ends, with its output in NAME.out. Waits for its
# line `ready`, and sets $pid. `tell NAME LINE` writes to its input.
start() {
    name=$1
    shift
    mkfifo "$name.in"
    "$@" <>"$name.in" >"$name.out" 2>&1 &
    pid=$!
    started="$started $pid"
    await grep -q ^ready "$name.out"
}

tell() {
    echo "$2" >"$1.in"
}

# await COMMAND...: until it succeeds. Fails if the latest program of `start` has ended.
await() {
    until "$@" >/dev/null 2>&1; do
        kill -0 "$pid" || { tail -n 20 ./*.out && return 1; }
        sleep 0.3
    done
}
