apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
cgroupDriver: cgroupfs
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ""
# Refuse to start, rather than change a setting of the machine's.
protectKernelDefaults: true
evictionHard: { memory.available: "0%" }
imageGCHighThresholdPercent: 100
