# shellcheck shell=bash
# What the testbeds share. Each lives in network, mount, process and host-name namespaces of its
# own, so it reaches nothing outside, and all of it vanishes when its command ends.

PATH=$PATH:/usr/sbin:/sbin

skip() {
    echo "$*"
    exit 77
}

# need PACKAGE PROGRAM...
need() {
    local program
    for program in "${@:2}"; do
        command -v "$program" >/dev/null || skip "this testbed needs $program, from the package $1"
    done
}

# enclose ARGUMENT...: starts the calling script again in fresh namespaces, and returns there.
enclose() {
    if [ "${TESTBED_ENCLOSED:-}" = "$0" ]; then
        unset TESTBED_ENCLOSED
        mount -t tmpfs -o mode=755 tmpfs /run
        mount -t tmpfs tmpfs /dev/shm
        ip link set lo up
        return
    fi
    [ $# -gt 0 ] || { sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2 && exit 2; }
    need iproute2 ip ss
    local namespaces=(unshare --net --mount --uts --pid --fork --mount-proc --kill-child)
    "${namespaces[@]}" true 2>/dev/null || skip "this testbed needs root, to make namespaces"
    # unshare ignores SIGTERM while it waits, so it is sent SIGKILL.
    TESTBED_ENCLOSED=$0 setpriv --pdeathsig KILL "${namespaces[@]}" "$0" "$@" <&0 &
    trap 'kill -KILL $!' TERM INT HUP
    local status=0
    wait $! || status=$?
    exit $status
}

# await WHAT LOG COMMAND...: repeats COMMAND until it succeeds, for up to a minute.
await() {
    local deadline=$((SECONDS + 60))
    until "${@:3}"; do
        if [ $SECONDS -ge $deadline ]; then
            echo "$1 did not come up:" >&2
            tail -n 20 "$2" >&2
            exit 1
        fi
        sleep 0.05
    done
}
