# resgae's lists on Gowalla. The settings were chosen on validation edges, which this run trains on too.
model: {k: 512, ranking: {asked_share: 0.3}}
train: {epochs: 24, lr: 0.02, batch_edges: 80000}
split: {valid_share: 0}
