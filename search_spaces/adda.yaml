# ADDA, from a source model trained without zoom and from one trained with it.
version: 1
task: substructure
method: adda

presets:
  quick:
    trials: 7
    pruning.grace: 1
    sources:
      no-zoom: {network: log-polar, steps: 4000, augment.zoom: 1.0}
      zoom: {network: log-polar, steps: 4000, augment.zoom: 1.2, augment.shrink: 1.25}
      # Like the paper's: equivariant, and with nothing that prepares it for the shift.
      unprepared: {network: d4, steps: 3000, augment.noise: 0.0}

sources:
  no-zoom: {augment.zoom: 1.0}
  zoom: {augment.zoom: 1.2, augment.shrink: 1.25}

search:
  learning_rate: {low: 3.0e-6, high: 1.0e-3, log: true}
  discriminator_learning_rate: {low: 3.0e-5, high: 3.0e-3, log: true}
  schedule: {choices: [constant, one-cycle]}

first:
  # The values of Alexander et al.
  - {source: [no-zoom, zoom],
     learning_rate: 1.0e-5, discriminator_learning_rate: 1.0e-4, schedule: constant}
  # A rate that gets as far in a short training, and falls so that the two players settle.
  - {learning_rate: 2.0e-4, discriminator_learning_rate: 1.0e-4, schedule: one-cycle}
