# DES quotes depths at 10 sigma, which are 0.75 mag brighter than these.
name: des
pixel_scale: 0.263
bands:
  g: {seeing: 1.11, depth: 25.45, filter: decamDR1-g}
  r: {seeing: 0.95, depth: 25.15, filter: decamDR1-r}
  i: {seeing: 0.88, depth: 24.55, filter: decamDR1-i}
  z: {seeing: 0.83, depth: 23.85, filter: decamDR1-z}
