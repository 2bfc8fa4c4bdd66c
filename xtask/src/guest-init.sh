#!/bin/busybox sh
# shellcheck shell=dash
# The guest's only job: run the kernel tests, say how it went, and power off.
/bin/busybox mkdir -p /dev /etc /proc /sys /tmp /usr/bin
/bin/busybox --install -s /bin
ln -s /bin/env /usr/bin/env
export PATH=/bin HOME=/tmp CI=true KERNEL_HAS_FENTRY=1 WHOASKED_IN_GUEST=1
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t securityfs security /sys/kernel/security
mount -t tmpfs tmp /tmp
ip link set lo up

echo "Linux $(uname -r)"
cd /tmp && xargs kernel-tests --color never --include-ignored < /arguments && printf '\nwhoasked-guest: passed\n'
poweroff -f
