# gae much as MaskGAE has it (Li et al. 2023): hidden links, masked features, and a perceptron on the codes' product.
model:
  name: gae
  k: 64
  hidden: 64
  hops: 3
  skips: true
  activation: elu
  norm: left
  masking: 0.6
  dropout: 0.3
  asked_share: 0.3
  decoder: perceptron
