# What KWOK does to a pod with the label "fate". The weight puts these before KWOK's own stages.
# test/kubelet holds each against what a real kubelet writes.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: fate-never-ready}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  weight: 1000
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .metadata.labels.fate, operator: In, values: [crash, no-image, unready]}
  next:
    statusTemplate: |
      {{ $fate := .metadata.labels.fate }}
      {{ $created := .metadata.creationTimestamp | Quote }}
      phase: {{ if eq $fate "crash" }}Running{{ else }}Pending{{ end }}
      conditions: [{type: Ready, status: "False", reason: ContainersNotReady}]
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: false
        {{ if eq $fate "crash" }}
        restartCount: 4
        state: {waiting: {reason: CrashLoopBackOff, message: back-off 1m20s restarting failed container}}
        lastState: {terminated: {exitCode: 137, reason: OOMKilled, startedAt: {{ $created }}, finishedAt: {{ $created }} }}
        {{ else if eq $fate "no-image" }}
        restartCount: 0
        state: {waiting: {reason: ImagePullBackOff, message: manifest unknown}}
        {{ else }}
        restartCount: 0
        state: {waiting: {reason: ContainerCreating}}
        {{ end }}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: fate-fail}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  weight: 1000
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .metadata.labels.fate, operator: In, values: [fail]}
      - {key: .status.phase, operator: In, values: [Pending]}
  next:
    statusTemplate: |
      {{ $created := .metadata.creationTimestamp | Quote }}
      phase: Failed
      conditions: [{type: Ready, status: "False", reason: ContainersNotReady}]
      containerStatuses:
      {{ range .spec.containers }}
      - {name: {{ .name | Quote }}, image: {{ .image | Quote }}, ready: false, restartCount: 0, state: {terminated: {exitCode: 1, reason: Error, finishedAt: {{ $created }} }}}
      {{ end }}
---
# Faults that the kubelet would retry. They heal when the pod's label changes.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: fate-retrying}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  weight: 1000
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .metadata.labels.fate, operator: In, values: [throttled, first-back-off]}
  next:
    statusTemplate: |
      {{ $fate := .metadata.labels.fate }}
      {{ $created := .metadata.creationTimestamp | Quote }}
      phase: {{ if eq $fate "throttled" }}Pending{{ else }}Running{{ end }}
      conditions: [{type: Ready, status: "False", reason: ContainersNotReady}]
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: false
        {{ if eq $fate "throttled" }}
        restartCount: 0
        state: {waiting: {reason: ErrImagePull, message: pull QPS exceeded}}
        {{ else }}
        restartCount: 1
        state: {waiting: {reason: CrashLoopBackOff, message: back-off 10s restarting failed container}}
        lastState: {terminated: {exitCode: 1, reason: Error, startedAt: {{ $created }}, finishedAt: {{ $created }} }}
        {{ end }}
      {{ end }}
---
# KWOK's own stage makes only a pending pod ready.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: fate-healed}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  weight: 1000
  selector:
    matchExpressions:
      - {key: .metadata.labels.fate, operator: In, values: [ready]}
      - {key: .status.phase, operator: In, values: [Running]}
      - {key: ".status.containerStatuses.[] | .state.waiting.message", operator: In, values: [back-off 10s restarting failed container]}
  next:
    statusTemplate: |
      phase: Pending
