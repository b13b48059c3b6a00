# resgae's lists on Gowalla. A dozen runs chose these on validation edges; this one trains on those too.
model: {k: 512, ranking: {asked_share: 0.3}}
train: {epochs: 24, lr: 0.02, batch_edges: 80000}
split: {valid_share: 0}
