apiVersion: v1
kind: Config
clusters:
  - name: test
    cluster: { server: "https://10.77.0.1", certificate-authority: /var/lib/kubernetes/apiserver.crt }
users:
  - { name: admin, user: { token: made-up-token } }
contexts:
  - { name: test, context: { cluster: test, user: admin } }
current-context: test
