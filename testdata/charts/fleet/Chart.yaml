apiVersion: v2
name: fleet
description: Twelve objects of ten kinds, for the benchmarks.
version: 1.0.0
