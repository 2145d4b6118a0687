# Workers that KEDA scales from zero. Fill in IMAGE, ACCOUNT and CLIENT_ID with envsubst; see docs/deploy.md.
apiVersion: v1
kind: Namespace
metadata:
  name: whorl
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: whorl-worker
  namespace: whorl
  annotations:
    azure.workload.identity/client-id: "${CLIENT_ID}"
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: whorl-worker
  namespace: whorl
spec:
  # KEDA sets the replicas.
  selector:
    matchLabels:
      app.kubernetes.io/name: whorl-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: whorl-worker
        azure.workload.identity/use: "true"
    spec:
      serviceAccountName: whorl-worker
      # Otherwise a Service named whorl-metrics, say, would add WHORL_* variables.
      enableServiceLinks: false
      # A drain takes up to 25 s.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      # The image is built for this platform.
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      containers:
        - name: worker
          image: "${IMAGE}"
          args: [worker]
          env:
            - name: WHORL_STORAGE
              value: "https://${ACCOUNT}.blob.core.windows.net"
            - name: WHORL_METRICS
              value: ":9480"
            - name: WHORL_LOG_FORMAT
              value: json
          ports:
            - name: metrics
              containerPort: 9480
          # There is no liveness probe: a worker waits out a storage outage, and a restart would only lose its cache.
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
          # The worker takes its slots and its memory budget from these limits.
          resources:
            limits:
              cpu: "2"
              memory: 4Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: scratch
              mountPath: /tmp
      volumes:
        - name: scratch
          emptyDir: {}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: whorl-worker
  namespace: whorl
spec:
  podIdentity:
    provider: azure-workload
    identityId: "${CLIENT_ID}"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: whorl-worker
  namespace: whorl
spec:
  scaleTargetRef:
    name: whorl-worker
  minReplicaCount: 0
  maxReplicaCount: 20
  pollingInterval: 10
  cooldownPeriod: 300
  triggers:
    - type: azure-queue
      metadata:
        accountName: "${ACCOUNT}"
        # The queue holds one token for each wanted worker.
        queueName: whorl-demand
        queueLength: "1"
      authenticationRef:
        name: whorl-worker
