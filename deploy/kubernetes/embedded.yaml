# One replica with a volume, for the embedded scheduler. docs/deploy.md explains the numbers.
#
#   kubectl create secret generic executor --from-literal=EXECUTOR_ADMIN__TOKEN="$(openssl rand -hex 32)"
#   kubectl apply -f embedded.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: executor
data:
  executor.toml: |
    app = "billing"
    data_dir = "/var/lib/executor"
    drain = "50s"
    zone = "UTC"

    [admin]
    listen = "0.0.0.0:8089"

    [scheduler]
    backend = "embedded"
---
apiVersion: v1
kind: Service
metadata:
  name: executor
  labels:
    app.kubernetes.io/name: executor
spec:
  clusterIP: None
  # A draining pod is unready, and that is when its metrics and runs are wanted.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: executor
  ports:
    - name: admin
      port: 8089
      targetPort: admin
---
# A StatefulSet starts no new pod until the old one is gone, so no job fires twice.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: executor
spec:
  # Each replica would run every job. More than one needs another backend.
  replicas: 1
  serviceName: executor
  selector:
    matchLabels:
      app.kubernetes.io/name: executor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: executor
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8089"
    spec:
      # `drain`, and ten seconds for the rest of the service to stop.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: service
          # Your image, and however it is told where its configuration is.
          image: registry.example.com/billing:1.0.0
          args: [--config, /etc/executor/executor.toml]
          envFrom:
            - secretRef:
                name: executor
          ports:
            - name: admin
              containerPort: 8089
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # The whole directory: a file mounted with subPath is never updated.
            - {name: config, mountPath: /etc/executor, readOnly: true}
            - {name: data, mountPath: /var/lib/executor}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: executor
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 5Gi
