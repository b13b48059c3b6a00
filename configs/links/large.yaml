# gae on tens of millions of links without features. A step reaches most nodes anyway, so steps are few and long.
# So few neighbours seldom hold the target, and it need not be hidden.
model: {name: gae, fanout: 2, asked_share: 0.5, dense_rate: 0.05, hide_targets: false}
train: {lr: 0.2, batch_edges: 2000000, epochs: 1.4}
