#!/bin/busybox sh
# The first process of the virtual machine in test_guest.c.
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up
chmod 777 /work
cd /work
export NO_COLOR=1
echo "kernel $(uname -r), perf_event_paranoid $(cat /proc/sys/kernel/perf_event_paranoid)"

mkdir /sys/fs/cgroup/box
/usr/bin/setpriv --reuid=1000 sh -c 'exec /service' &
echo $! >/sys/fs/cgroup/box/cgroup.procs
service=$!

watch_all() {
    "$@" kremperf agent --all --sampler bpf -F 199 --budget 100 --window 1s --duration 6s \
        --listen 9464 &
    until wget -qO- http://127.0.0.1:9464/metrics 2>/dev/null | grep '"counted"} [1-9]'; do
        kill -0 $! || break
        sleep 1
    done
    wait $!
    kremperf report --cgroup /box --executable service
    rm -f kremperf.data*
}

watch_with() {
    watch_all /usr/bin/setpriv --reuid=999 --inh-caps="$1" --ambient-caps="$1"
}

echo "== record"
kremperf record --sampler bpf -F 199 --duration 2s -p $service && kremperf report
rm -f kremperf.data
echo "== root"
watch_all env
echo "== unit"
watch_with $(cat /capabilities),+sys_admin
echo "== unit without the drop-in"
echo 2 >/proc/sys/kernel/perf_event_paranoid
watch_with $(cat /capabilities)
echo "== end"
poweroff -f
