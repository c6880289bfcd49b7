# AdaMatch, from a source model trained without zoom and from one trained with it.
version: 1
task: substructure
method: adamatch

presets:
  # Each step passes ten stamps through the network for each one in the batch.
  # Its network finds the ring by its light, so a view that is inverted or solarised misleads it.
  quick: {trials: 8, batch_size: 16, strong.invert: 0.0, strong.solarise: 0.0}

sources:
  no-zoom: {augment.zoom: 1.0}
  zoom: {augment.zoom: 1.2, augment.shrink: 1.25}

search:
  learning_rate: {low: 1.0e-5, high: 1.0e-3, log: true}
  schedule: {choices: [constant, one-cycle]}
  relative_threshold: {low: 0.7, high: 1.0}
  strong.noise: {low: 0.0, high: 2.0}
  strong.psf: {low: 0.0, high: 1.0}
  strong.rotation: {low: 0.0, high: 180.0}
  strong.zoom: {low: 1.0, high: 1.3}
  strong.shift: {low: 0.0, high: 2.0}
  strong.shear: {choices: [0.0, 10.0]}
  strong.autocontrast: {choices: [0.0, 0.5]}
  strong.blur: {choices: [0.0, 1.0]}
  strong.invert: {choices: [0.0, 0.5]}
  strong.sharpness: {choices: [0.0, 1.0]}
  strong.solarise: {choices: [0.0, 0.5]}

first:
  # The values of Alexander et al. They name the augmentations, but not their strengths.
  - learning_rate: 1.0e-3
    schedule: constant
    relative_threshold: 0.9
    strong: {rotation: 45.0, zoom: 1.2, shift: 2.0, shear: 10.0, autocontrast: 0.5, blur: 1.0,
             invert: 0.5, sharpness: 1.0, solarise: 0.5}
  # Only changes that a telescope could make.
  - learning_rate: 2.0e-4
    schedule: one-cycle
    strong: {noise: 1.0, psf: 0.5, rotation: 180.0, zoom: 1.1}
