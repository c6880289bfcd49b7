# Data Preview 1.
name: rubin
pixel_scale: 0.2
bands:
  g: {seeing: 1.17, depth: 25.5, filter: lsst2023-g}
  r: {seeing: 1.09, depth: 25.3, filter: lsst2023-r}
  i: {seeing: 1.01, depth: 24.8, filter: lsst2023-i}
  z: {seeing: 1.0, depth: 24.0, filter: lsst2023-z}
  y: {seeing: 1.1, depth: 22.2, filter: lsst2023-y}
  u: {seeing: 1.4, depth: 23.7, sky: 1.0e+4, filter: lsst2023-u}
