#!/bin/sh
# The node's CNI plugin. The monitor gets a link to the node; every other pod has loopback only.
case ";${CNI_ARGS-};" in
*";K8S_POD_NAMESPACE=whoasked;"*)
    while [ "$CNI_COMMAND" = ADD ] && [ -e /srv/hold-monitor ]; do sleep 0.1; done
    exec /srv/cni/ptp
    ;;
esac
[ "$CNI_COMMAND" = ADD ] || exit 0

# The pod starts once the test's model listens in it.
name=${CNI_ARGS#*K8S_POD_NAME=}
folder=/srv/pods/${name%%;*}
ln -s "${CNI_NETNS##*/}" "$folder/network"
until [ -e "$folder/released" ]; do sleep 0.1; done
echo '{"cniVersion": "0.4.0", "ips": [{"version": "4", "address": "10.78.0.2/32"}]}'
