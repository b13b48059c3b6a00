# For about 100 M ratings on a cluster. Each trial takes one GPU:
#   gaedist submit --address URL -- tune s3://my-bucket/graph --out s3://my-bucket/search \
#       --config configs/searches/netflix.yaml --gpu
train:
  max_epochs: 30
search:
  trials: 48
  minutes: 120
  parallel: 16
  space:
    model.l2: {low: 0.4, high: 3, log: true}
    model.k: [62, 126, 254]
    model.hops: [3, 4, 5]
    train.lr: {low: 0.003, high: 0.02, log: true}
