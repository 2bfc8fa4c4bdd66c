apiVersion: v1
kind: Namespace
metadata:
  name: whoasked
  labels:
    # Pod Security's other levels allow neither hostPID, a host path nor SYS_ADMIN.
    pod-security.kubernetes.io/enforce: privileged
