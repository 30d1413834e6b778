apiVersion: v2
name: app
description: A small service for rollcall's scenarios.
version: 1.0.0
