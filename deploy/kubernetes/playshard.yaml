# Three nodes, for callers inside the Kubernetes cluster, without TLS. docs/deployment.md says how
# to make the Secret that they wait for.

# Nodes find each other here. None is ready until they have, so it lists those that are not.
apiVersion: v1
kind: Service
metadata:
  name: playshard-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: playshard}
  ports:
    - {name: peer, port: 7402, targetPort: peer}
---
apiVersion: v1
kind: Service
metadata:
  name: playshard
spec:
  selector: {app.kubernetes.io/name: playshard}
  ports:
    - {name: grpc, port: 7400, targetPort: grpc}
    - {name: http, port: 7401, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: playshard
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: playshard}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: playshard
spec:
  replicas: 3
  serviceName: playshard-peers
  # The first pod cannot become ready alone.
  podManagementPolicy: Parallel
  # With Parallel, RollingUpdate can delete a pod while another is not ready, which loses the quorum.
  # After a change, run rollout.sh.
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app.kubernetes.io/name: playshard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: playshard}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7401"
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 70
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: playshard}
      containers:
        - name: playshard
          image: registry.example.com/playshard:latest
          args:
            - serve
            - --founders=3
            - --join=playshard-peers:7402
            - --secret-file=/run/secrets/playshard/cluster.secret
            - --admin-key-file=/run/secrets/playshard/admin.key
            - --allow-plaintext
          env:
            - name: PLAYSHARD_SERVE_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: PLAYSHARD_SERVE_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: grpc, containerPort: 7400}
            - {name: http, containerPort: 7401}
            - {name: peer, containerPort: 7402}
            - {name: gossip-tcp, containerPort: 7403}
            - {name: gossip-udp, containerPort: 7403, protocol: UDP}
          # The Service drops a pod some time after its deletion begins. The node serves until then.
          lifecycle:
            preStop:
              sleep: {seconds: 10}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          # A node reads its memory limit, and refuses new data well before it is reached.
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/playshard}
            - {name: secrets, mountPath: /run/secrets/playshard, readOnly: true}
      volumes:
        - name: secrets
          secret:
            secretName: playshard
            defaultMode: 288 # 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
