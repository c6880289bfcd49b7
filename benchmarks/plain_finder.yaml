# A small finder on the plain mocks, for benchmarks that need many finders and not the best one.
version: 1
task: finder
method: supervised

presets:
  # A short training learns more from arcs that can be told from the host and the noise.
  quick: {mocks.min_arc_snr: 25}

search:
  learning_rate: {low: 1.0e-4, high: 1.0e-2, log: true}
  # humvi is left out unless there are three bands.
  preprocessing.stretch: {choices: [asinh, sqrt, humvi]}
  augment.zoom: {low: 1.0, high: 1.3}
  augment.noise: {low: 0.0, high: 1.0}
  augment.psf: {low: 0.0, high: 0.8}
