# shellcheck shell=dash
# Part of init.sh, for test_node.py: a Kubernetes node, the manifest's pod, and a JVM in another pod.

export PATH=/usr/sbin:/usr/bin:/sbin:/bin
recordings=/var/lib/asprof-sys

# eventually COMMAND...: `await` for a node, which takes minutes over everything.
eventually() {
    for _ in $(seq 200); do
        "$@" >/dev/null 2>&1 && return
        sleep 3
    done
    return 1
}

# has_said POD PATTERN
has_said() {
    grep -qs "$2" /var/log/containers/"$1"-*
}

has_recordings() {
    test "$(find $recordings -name 'node-1-*.data' | wc -l)" -ge "$1"
}

has_pushed() {
    grep -qs "$1" pushes/*.query
}

# As `kubectl exec`.
in_pod() {
    ctr -n k8s.io tasks exec --exec-id "exec-${name:?}" "$container" "$@" </dev/null
}

start_node() {
    hostname node-1
    echo 127.0.0.1 localhost node-1 >/etc/hosts
    touch /etc/resolv.conf
    ip link set lo up
    ip address add 10.89.0.1/32 dev lo
    mount --make-rshared /
    mount -t securityfs none /sys/kernel/security
    insmod /node/overlay.ko || return
    containerd --config /node/containerd.toml >containerd.log 2>&1 &
    eventually test -S /run/containerd/containerd.sock || return
    for image in /node/images/*.tar; do ctr -n k8s.io images import "$image" || return; done
    mkdir /pods pushes
    cp /node/asprof-sys.json /pods
    kubelet --config /node/kubelet.yaml --node-ip 10.89.0.1 --housekeeping-interval 1h >kubelet.log 2>&1 &
}

# Debian's kernel forbids the pod its perf events, until the guide's advice is taken.
refused() {
    eventually has_said asprof-sys 'no permission'
    cat /var/log/containers/asprof-sys-*
    echo 2 >/proc/sys/kernel/perf_event_paranoid
}

# The JVM's pod starts while the node is being recorded, and so does a new file.
recorded() {
    eventually has_recordings 1 || return
    collector=$(pidof asprof-sys | tr ' ' '\n' | sort -n | head -1)
    container=$(basename "$(cat "/proc/$collector/cgroup")")
    nsenter -t "$collector" -n httpd -p 127.0.0.1:4040 -h /node
    cp /node/shop.yaml /pods
    eventually has_said cart ready || return
    eventually has_recordings $(($(find $recordings -type f | wc -l) + 1)) &&
        eventually has_pushed '^name=Split'
}

deleted() {
    exec 3<"$(readlink /var/log/containers/asprof-sys-*-"$container".log)"
    rm /pods/asprof-sys.json
    eventually test ! -e "/proc/$collector" || return
    sleep 3
    cut -d' ' -f4- <&3
}

step node start_node
step refused refused
step recorded recorded
step java pidof java
step cgroup cat "/proc/$(pidof java)/cgroup"
step list in_pod asprof-sys list --jvms
step pod in_pod asprof-sys record -d 3 --pod 'shop/cart-*' -f pod.data
step deleted deleted
cp $recordings/*.data .
