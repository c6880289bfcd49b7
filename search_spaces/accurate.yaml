# The most accurate substructure classifier that we know how to train on two cores within an hour.
# Its network and its zoom, PSF and noise ranges were designed knowing how the paper's domains differ.
version: 1
task: substructure
method: adda

presets:
  quick:
    trials: 6
    steps: 80
    batch_size: 24
    width: 24
    source: {steps: 10500, learning_rate: 4.0e-3, weight_decay: 0.05, curriculum: 4,
             curriculum_end: 0.3, evaluations: 8}

sources:
  augmented:
    augment: {rotation: 180, zoom: 1.3, shrink: 1.5, psf: 0.9, noise: 2.0}

search:
  method: {choices: [adda, adamatch, self-ensemble, batch-norm]}
  learning_rate: {low: 3.0e-6, high: 3.0e-4, log: true}
  schedule: {choices: [constant, one-cycle]}
  strong.noise: {low: 0.0, high: 1.5}

first:
  - {method: adda, learning_rate: 1.0e-5, schedule: constant}
  - {method: batch-norm}
  - {method: adamatch, learning_rate: 5.0e-5, schedule: one-cycle, strong.noise: 1.0}
  - {method: self-ensemble, learning_rate: 5.0e-5, strong.noise: 1.0}
