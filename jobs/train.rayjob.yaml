# Trains on the stored graph, on a cluster of its own.
# Set the image and the paths, and apply cluster/service-account.yaml first.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: gaedist-train
spec:
  entrypoint: >-
    python -m gaedist train s3://my-bucket/gaedist/graph --out s3://my-bucket/gaedist/run
    --workers 8 --min-workers 4 --gpu
  runtimeEnvYAML: |
    env_vars:
      GAEDIST_WAIT_SECONDS: "1200"
  # After a lost driver or head, KubeRay builds a new cluster and the command resumes from its last checkpoint.
  # It refuses retries on an existing cluster (clusterSelector).
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token # KubeRay generates it, in a Secret with the cluster's name
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 600
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams:
        num-cpus: "0" # drivers only, so that a worker cannot take the head down
      template:
        spec:
          serviceAccountName: gaedist
          securityContext: &user {runAsNonRoot: true, fsGroup: 1000}
          containers:
            - name: ray
              image: &image 123456789012.dkr.ecr.us-west-2.amazonaws.com/gaedist:0.1.0
              env: &env
                - {name: GAEDIST_CACHE, value: /var/cache/gaedist}
                - {name: GAEDIST_CACHE_GIB, value: "50"}
              resources:
                requests: {cpu: "4", memory: 16Gi, ephemeral-storage: 100Gi}
                limits: {memory: 16Gi}
              volumeMounts: &mounts
                - {name: shm, mountPath: /dev/shm}
                - {name: cache, mountPath: /var/cache/gaedist}
          volumes: &volumes
            - {name: shm, emptyDir: {medium: Memory}} # Ray's object store, and NCCL within a pod
            - {name: cache, emptyDir: {}} # the node's disk
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 2
        template:
          spec:
            serviceAccountName: gaedist
            securityContext: *user
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray
                image: *image
                env: *env
                resources:
                  requests: {cpu: "40", memory: 160Gi, ephemeral-storage: 100Gi}
                  limits: {cpu: "40", memory: 160Gi, nvidia.com/gpu: "4"}
                volumeMounts: *mounts
            volumes: *volumes
