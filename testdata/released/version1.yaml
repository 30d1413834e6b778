# Every key of version 1 of .rollcall.yaml. Never edit this file to follow the code.
version: 1
workspace: acme/prod
tfcAddress: https://tfe.example.test
run: run-1
commit: v1.2.3
kubeconfig: kube/config
context: prod
release: [kube-system/*, apps/web]
expectRollout: apps/web
pullCharts: true
timeout: 10m
aws: true
rancherKubeconfig: /etc/rancher.yaml
rancherContext: rancher
rancherCluster: production
nodeGrace: 20m
pr: 7
repo: upstream
branch: live
github: true
name: eu/prod
reportOnly: true
format: json
output: [junit=report.xml]
strict: true
verbose: true
caFile: ca.pem
requestTimeout: 45s
state: "-"
warnOnly: [nodes]
contexts: {helm.west: prod-west}
gate:
  paths: [env/prod.tfvars]
  grace: 15m
ignore:
  - object: Deployment/apps/web
    release: apps/*
    path: spec.template.spec.containers[name=app].env[name=DEBUG]
    manager: kubectl*
    code: field-added
    reason: Tracing a fault
    expires: 2027-01-31
