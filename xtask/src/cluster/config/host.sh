# shellcheck shell=bash
# Runs as root in a room. Starts the node in cgroups of its own, and removes them when it has ended.
# Argument: a name for those cgroups.
set -eu
name=$1
ulimit -n "$(ulimit -Hn)"

cgroups=
while read -r _ mount type options _; do
    case $type in
    # Under version 2, a cgroup that holds processes cannot hand controllers down, but the root can.
    cgroup2) parent= ;;
    cgroup) parent=$(awk -F: -v options="$options," 'index(options, "," $2 ",") { print $3 }' /proc/self/cgroup) ;;
    *) continue ;;
    esac
    case $mount in /sys/fs/cgroup*) cgroups="$cgroups $mount${parent%/}/$name" ;; esac
    echo "$mount $type $options" >> /srv/hierarchies
done < /proc/mounts

remove() {
    for cgroup in $cgroups; do
        [ ! -d "$cgroup" ] || find "$cgroup" -depth -type d -delete
    done
}
trap remove EXIT
for cgroup in $cgroups; do
    mkdir "$cgroup"
    for set in cpuset.cpus cpuset.mems; do
        [ ! -e "$cgroup/tasks" ] || [ ! -e "$cgroup/$set" ] || cat "$cgroup/../$set" > "$cgroup/$set"
    done
done

# The test looks at these from the room. An overlay cannot hold another's upper layer.
mkdir -p /run/netns
for folder in /var/lib /var/log /run/netns; do mount -t tmpfs -o mode=755 node $folder; done
mount --make-shared /run/netns

(
    for cgroup in $cgroups; do echo 0 > "$cgroup/cgroup.procs"; done
    exec unshare --pid --cgroup --mount --propagation=unchanged --fork --kill-child --mount-proc \
        bash /opt/cluster/node.sh
)
