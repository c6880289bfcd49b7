# A substructure classifier, trained and judged on the source domain alone.
version: 1
task: substructure
method: supervised

presets:
  quick: {trials: 4}

search:
  learning_rate: {low: 3.0e-4, high: 1.0e-2, log: true}
  augment.zoom: {low: 1.0, high: 1.4}
  augment.noise: {low: 0.0, high: 1.5}
