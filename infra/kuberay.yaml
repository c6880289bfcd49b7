# A Ray cluster with GPU workers, for the KubeRay operator 1.6 or later. Before applying it, put
# your registry's address in both `image` lines, and give the claim a class that many nodes can write.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: lenstune-workspace
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 500Gi}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: lenstune
spec:
  rayVersion: "2.61.0"
  # The operator makes a random token, and keeps it in a Secret with the cluster's name.
  authOptions: {mode: token}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      # The head runs each job's driver, and no trial.
      num-cpus: "0"
      no-monitor: "true"
    template:
      spec:
        securityContext: {runAsNonRoot: true, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
        containers:
          - name: ray-head
            image: lenstune
            env:
              # A job waits for a GPU worker to start, and does not go on without one.
              - {name: LENSTUNE_GPU_SHARE, value: "1"}
              - {name: LENSTUNE_WAIT, value: "900"}
            envFrom:
              # MLFLOW_TRACKING_URI and its credentials. Without it, runs go to the workspace.
              - secretRef: {name: lenstune-mlflow, optional: true}
              # For S3: AWS_ENDPOINT_URL and the keys, and LENSTUNE_HOME if the workspace is there.
              - secretRef: {name: lenstune-s3, optional: true}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
            resources:
              requests: {cpu: "4", memory: 16Gi}
              limits: {cpu: "4", memory: 16Gi}
            volumeMounts:
              - {name: workspace, mountPath: /workspace}
        volumes:
          - name: workspace
            persistentVolumeClaim: {claimName: lenstune-workspace}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 2
      minReplicas: 0
      maxReplicas: 16
      rayStartParams: {}
      template:
        spec:
          securityContext: {runAsNonRoot: true, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray-worker
              image: lenstune
              envFrom:
                - secretRef: {name: lenstune-s3, optional: true}
              resources:
                requests: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
                limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
              volumeMounts:
                - {name: workspace, mountPath: /workspace}
          volumes:
            - name: workspace
              persistentVolumeClaim: {claimName: lenstune-workspace}
---
# Only the cluster's own pods can reach it. `kubectl port-forward` still works.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: lenstune
spec:
  podSelector:
    matchLabels: {ray.io/cluster: lenstune}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: lenstune}
