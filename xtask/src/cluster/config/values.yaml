image: { pullPolicy: Never }
watch: { labels: [tenant] }
sinks:
  alertmanager: { urls: ["http://10.77.0.1:9093"] }
bucket: { url: s3://evidence/test, endpoint: "http://10.77.0.1:8333", secret: bucket }
