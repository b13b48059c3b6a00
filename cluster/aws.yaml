# For Ray's cluster launcher: a head, up to 4 nodes of 4 GPUs, and up to 4 CPU nodes.
# Deploy aws-roles.yaml, push the image, put your account for 123456789012, then `ray up cluster/aws.yaml`.
cluster_name: gaedist # aws-roles.yaml names it too
auth_mode: token # `ray up` sends your token to the head, and the head to each worker
max_workers: 8
upscaling_speed: 8 # a run needs all its workers at once
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2
  availability_zone: us-west-2a # one zone: traffic between zones is slower, and billed
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: 123456789012.dkr.ecr.us-west-2.amazonaws.com/gaedist:0.1.0
  container_name: gaedist
  pull_before_run: true
  run_options: # the launcher adds --shm-size, and the NVIDIA runtime on nodes that have GPUs
    - --ulimit nofile=65536:65536
    - --env AWS_REGION=us-west-2
    - --env NVIDIA_VISIBLE_DEVICES=all

initialization_commands:
  - >-
    aws ecr get-login-password --region us-west-2
    | docker login --username AWS --password-stdin 123456789012.dkr.ecr.us-west-2.amazonaws.com

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # drivers only, so that a worker cannot take the head down
    node_config:
      InstanceType: m6i.2xlarge
      IamInstanceProfile: {Name: gaedist-head}
      # AWS's base deep learning image has the NVIDIA driver, Docker and the AWS CLI.
      ImageId: &ami resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      MetadataOptions: &metadata {HttpTokens: required}
      BlockDeviceMappings: &disk # the image and GAEDIST_CACHE
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 300, VolumeType: gp3, Throughput: 500, Encrypted: true}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 48, GPU: 4}
    node_config:
      InstanceType: g6.12xlarge
      IamInstanceProfile: {Name: gaedist-worker}
      ImageId: *ami
      MetadataOptions: *metadata
      BlockDeviceMappings: *disk
  cpu: # for `prepare`, and for training without --gpu
    min_workers: 0
    max_workers: 4
    resources: {CPU: 16}
    node_config:
      InstanceType: m6i.4xlarge
      IamInstanceProfile: {Name: gaedist-worker}
      ImageId: *ami
      MetadataOptions: *metadata
      BlockDeviceMappings: *disk

# The image has everything. Left out, these would be Ray's defaults, which install packages.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# The launcher exports OMP_NUM_THREADS=1, which every driver and worker would inherit.
head_start_ray_commands:
  - ray stop
  - >-
    env -u OMP_NUM_THREADS ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - env -u OMP_NUM_THREADS ray start --address=$RAY_HEAD_IP:6379
