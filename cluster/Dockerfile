# The image of every node. From the repository's root:
#     docker build -f cluster/Dockerfile -t gaedist:0.1.0 .
# Add `--build-arg DEVICE=cpu` for a cluster without GPUs.
FROM mambaorg/micromamba:2.9.0 AS micromamba

FROM ubuntu:24.04
ARG DEVICE=cuda
ARG RAY_VERSION=2.61.0

# Ray's launcher copies files with rsync and reaches workers with ssh. KubeRay's probes may call wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

# The builder has no GPU, so the solver is told which driver to assume. CUDA itself comes from conda-forge.
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
COPY cluster/environment.yml /opt/environment.yml
RUN CONDA_OVERRIDE_CUDA=12.9 micromamba create -y -p /opt/gaedist -f /opt/environment.yml "pytorch=*=${DEVICE}*" \
    && micromamba clean -y --all --force-pkgs-dirs
ENV PATH=/opt/gaedist/bin:$PATH

COPY pyproject.toml README.md /opt/source/
COPY gaedist /opt/source/gaedist
RUN pip install --no-cache-dir "ray==${RAY_VERSION}" /opt/source \
    && python -c "import gaedist, pyg_lib, ray.train.torch, torch_sparse"

# The launcher runs login shells, which may reset PATH, and mounts the token in ~/.ray. The mounted file
# belongs to the host's `ubuntu` user, whose id, 1000, is that of this image's.
RUN echo 'export PATH=/opt/gaedist/bin:$PATH' > /etc/profile.d/gaedist.sh \
    && install -d -o ubuntu -g ubuntu -m 700 /home/ubuntu/.ray /var/cache/gaedist

ENV HOME=/home/ubuntu \
    GAEDIST_CACHE=/var/cache/gaedist \
    NUMBA_CACHE_DIR=/var/cache/gaedist/numba \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0
USER 1000:1000
WORKDIR /home/ubuntu
