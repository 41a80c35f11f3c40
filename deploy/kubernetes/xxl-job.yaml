# Two executors for an XXL-JOB admin, each with a volume. docs/deploy.md explains the numbers.
#
#   kubectl create secret generic executor --from-literal=EXECUTOR_ADMIN__TOKEN="$(openssl rand -hex 32)" \
#     --from-literal=EXECUTOR_SCHEDULER__ACCESS_TOKEN="the admin's token"
#   kubectl apply -f xxl-job.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: executor
data:
  executor.toml: |
    app = "billing"
    data_dir = "/var/lib/executor"
    zone = "UTC"

    [admin]
    listen = "0.0.0.0:8089"

    [scheduler]
    backend = "xxl-job"
    admin_addresses = ["http://xxl-job-admin:8080/xxl-job-admin"]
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
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: executor
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: executor
---
# A pod comes back with its volume, and then reports the results that it still owes.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: executor
spec:
  replicas: 2
  # The admin rereads its registry every 30 s, and must know a new pod before the next one leaves.
  minReadySeconds: 35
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
      # The 65 s of `drain` under XXL-JOB, and ten seconds for the rest of the service to stop.
      terminationGracePeriodSeconds: 75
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
            # The admin calls the pod's own address, so no Service lists this port.
            - name: xxl-job
              containerPort: 9999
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
