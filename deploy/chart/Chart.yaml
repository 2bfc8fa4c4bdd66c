apiVersion: v2
name: whoasked
description: Alerts when an AI coding agent in a pod touches a sensitive path that no user asked for
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
