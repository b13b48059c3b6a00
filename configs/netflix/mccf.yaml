# MCCF for 100 M ratings on two cores: id rows as inputs, narrow, and with capped samples.
model:
  name: mccf
  inputs: ids
  components: 2
  k: 16
  hidden: 32
  fanout: 128
  item_fanout: 4 # a step reaches nearly all items, and each sampled neighbour is a user's row to update
  asked_share: 0.4
train:
  epochs: 1 # two checks, each a pass over all neighbours of all items
  batch_edges: 660000
