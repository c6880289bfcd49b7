# A lens finder, trained on mock arcs over real or synthetic galaxies.
version: 1
task: finder
method: supervised

presets:
  quick:
    mocks.like_the_sky: true
    preprocessing.level: true
    optimiser: muon
    schedule: one-cycle
    weight_decay: 0.02
    trials: 5
    steps: 2500
    evaluations: 5
    pruning.grace: 0.2
    pruning.reduction: 3
    # A model that is weak alone can be the one that an ensemble lacks.
    pruning.spare: 5
    search:
      network: {choices: [wide-polar, polar, plain]}
      preprocessing.field: {low: 0.5, high: 1.0}
      preprocessing.colour: {choices: [true, false]}
      mocks.min_arc_snr: {low: 15.0, high: 45.0}
    first:
      - {network: wide-polar, learning_rate: 8.0e-3, mocks.min_arc_snr: 35}
      - {network: wide-polar, learning_rate: 8.0e-3, mocks.min_arc_snr: 30, preprocessing.field: 0.5}
      - {network: wide-polar, learning_rate: 8.0e-3, mocks.min_arc_snr: 35, preprocessing.colour: false}
      - {network: wide-polar, learning_rate: 8.0e-3, mocks.min_arc_snr: 20, preprocessing.field: 0.8}

search:
  learning_rate: {low: 1.0e-4, high: 1.0e-2, log: true}
  # humvi is left out unless there are three bands.
  preprocessing.stretch: {choices: [asinh, sqrt, humvi]}
  augment.zoom: {low: 1.0, high: 1.3}
  augment.noise: {low: 0.0, high: 1.0}
  augment.psf: {low: 0.0, high: 0.8}
