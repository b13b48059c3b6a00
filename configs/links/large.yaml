# gae on tens of millions of links without features. A step reaches most nodes anyway, so steps are few and long.
# So few neighbours seldom hold the target, and it need not be hidden.
model: {name: gae, fanout: 3, asked_share: 0.8, dense_rate: 0.05, hide_targets: false}
train: {lr: 0.2, batch_edges: 1200000, epochs: 0.7}
