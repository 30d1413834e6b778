replicas: 2
image: example.test/app:1.0
podLabels: {}
tolerations: []
env: {}
# Kept in a ConfigMap and a Secret, which the container reads through envFrom.
config: {}
secret: {}
