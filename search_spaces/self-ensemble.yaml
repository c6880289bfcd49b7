# Self-Ensemble, from a source model trained without zoom and from one trained with it.
version: 1
task: substructure
method: self-ensemble

presets:
  quick: {trials: 8, batch_size: 32}

sources:
  no-zoom: {augment.zoom: 1.0}
  zoom: {augment.zoom: 1.2, augment.shrink: 1.25}

search:
  learning_rate: {low: 1.0e-5, high: 3.0e-3, log: true}
  optimiser: {choices: [adam, muon]}
  schedule: {choices: [constant, one-cycle]}
  shared_statistics: {choices: [false, true]}
  teacher_decay: {choices: [0.9, 0.97, 0.99, 0.999]}
  confidence_threshold: {low: 0.5, high: 0.99}
  consistency_weight: {low: 0.3, high: 30.0, log: true}
  strong.blur: {choices: [0.0, 1.0]}
  strong.noise: {low: 0.0, high: 2.0}
  strong.psf: {low: 0.0, high: 1.0}
  strong.zoom: {low: 1.0, high: 1.3}

first:
  # The values of Alexander et al., and of French et al. where they give none.
  - learning_rate: 1.0e-3
    shared_statistics: false
    teacher_decay: 0.999
    confidence_threshold: 0.968
    consistency_weight: 3.0
    strong.blur: 1.0
  # More of the target teaches, through only such changes as a telescope or a redshift could make.
  - learning_rate: 2.0e-3
    optimiser: muon
    schedule: one-cycle
    confidence_threshold: 0.6
    consistency_weight: 10.0
    strong: {noise: 2.0, zoom: 1.25}
