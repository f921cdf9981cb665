apiVersion: v2
name: fornax
description: A profiling server that stands in for Grafana Pyroscope, as one pod or as a cluster on a bucket
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.23.0-0"
