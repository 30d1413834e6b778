apiVersion: v2
name: rollcall
description: Keeps proving that merged Terraform changes reached the pods
type: application
version: 0.1.0
appVersion: edge
