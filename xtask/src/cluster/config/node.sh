# shellcheck shell=bash
# Process 1 of a Kubernetes node. It runs each line of its input, and the node ends with that input.
set -eu
config=/opt/cluster
export PATH=/opt/conda/bin:/opt/debian/usr/bin:/opt/debian/usr/sbin:$PATH

# Mounted again in the node's cgroup namespace, each hierarchy shows the node and nothing else.
umount --lazy /sys
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs -o mode=755 cgroups /sys/fs/cgroup
while read -r mount type options; do
    case $mount in /sys/fs/cgroup*) mkdir -p "$mount" ;; *) continue ;; esac
    if [ "$type" = cgroup ]; then mount -t cgroup -o "$options" cgroup "$mount"; continue; fi
    mount -t cgroup2 cgroup2 "$mount"
    mkdir "$mount/daemons"
    echo 0 > "$mount/daemons/cgroup.procs"
    for controller in $(< "$mount/cgroup.controllers"); do
        echo "+$controller" > "$mount/cgroup.subtree_control"
    done
done < /srv/hierarchies

# The kubelet insists on these settings, which belong to the whole machine. It gets plain files.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp)
    echo "${setting#*=}" > "$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
done
ln -s null /dev/kmsg
mount --make-rshared /

# The node's address, and that of the `kubernetes` Service, which spares a kube-proxy. No route leads out.
ip address add 10.77.0.1/32 dev lo
ip address add 10.96.0.1/32 dev lo

start() {
    local name=$1
    shift
    "$@" < /dev/null > "/srv/logs/$name.log" 2>&1 &
    printf -v "$name" %s $!
}
mkdir -p /srv/logs /usr/share/prometheus/alertmanager /srv/pods /srv/cni /var/lib/{s3,kubernetes}
install -m 755 $config/network.sh /srv/cni/network
ln -s /opt/debian/usr/lib/cni/{ptp,host-local,loopback} /srv/cni
mount --bind /opt/debian/usr/share/prometheus/alertmanager /usr/share/prometheus/alertmanager
openssl ecparam -genkey -name prime256v1 -noout -out /var/lib/kubernetes/accounts.key
echo made-up-token,admin,admin,system:masters > /var/lib/kubernetes/tokens.csv

start containerd containerd --config $config/containerd.toml
start etcd etcd --data-dir /var/lib/etcd
start apiserver kube-apiserver --etcd-servers=http://127.0.0.1:2379 --secure-port=443 \
    --advertise-address=10.77.0.1 --service-cluster-ip-range=10.96.0.0/24 \
    --cert-dir=/var/lib/kubernetes --token-auth-file=/var/lib/kubernetes/tokens.csv \
    --authorization-mode=RBAC --kubelet-preferred-address-types=InternalIP \
    --service-account-issuer=https://kubernetes.default.svc \
    --service-account-{key,signing-key}-file=/var/lib/kubernetes/accounts.key
start alertmanager prometheus-alertmanager --config.file=$config/alertmanager.yaml \
    --storage.path=/var/lib/alertmanager --web.listen-address=10.77.0.1:9093 --cluster.listen-address=
start prometheus prometheus --config.file=$config/prometheus.yaml \
    --storage.tsdb.path=/var/lib/prometheus --web.listen-address=10.77.0.1:9090
start s3 weed server -dir=/var/lib/s3 -ip=10.77.0.1 -master.peers=none -master.telemetry=false \
    -master.volumeSizeLimitMB=64 -volume.max=32 -s3 -s3.port.iceberg=0

# The test calls this once the API server answers.
join() {
    local access=--kubeconfig=$config/kubeconfig.yaml
    start controllers kube-controller-manager $access --leader-elect=false --secure-port=0 \
        --root-ca-file=/var/lib/kubernetes/apiserver.crt --node-monitor-grace-period=10m \
        --controllers=daemonset,garbagecollector,nodelifecycle,root-ca-cert-publisher,serviceaccount
    start scheduler kube-scheduler $access --leader-elect=false --secure-port=0
    { cat $config/kubelet.yaml; echo "oomScoreAdj: $(< /proc/self/oom_score_adj)"; } > /run/kubelet.yaml
    start kubelet kubelet $access --config=/run/kubelet.yaml --hostname-override=node-1 --node-ip=10.77.0.1
}

while read -r line; do
    eval "$line"
    echo ok
done
