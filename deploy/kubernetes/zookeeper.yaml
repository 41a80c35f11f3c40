# Three replicas that divide the jobs through ZooKeeper. docs/deploy.md explains the numbers.
#
#   kubectl create secret generic executor --from-literal=EXECUTOR_ADMIN__TOKEN="$(openssl rand -hex 32)"
#   kubectl apply -f zookeeper.yaml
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
    backend = "zookeeper"
    servers = ["zk-0.zk:2181", "zk-1.zk:2181", "zk-2.zk:2181"]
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
apiVersion: apps/v1
kind: Deployment
metadata:
  name: executor
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # A pod is ready without ZooKeeper, so this gives it time to join before an old one leaves.
  minReadySeconds: 10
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
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: executor
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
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
        # Only this pod's run history and logs. The schedule's state is in ZooKeeper.
        - name: data
          emptyDir: {}
