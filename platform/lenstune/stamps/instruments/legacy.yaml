name: legacy
pixel_scale: 0.262
bands:
  g: {seeing: 1.3, depth: 24.7, filter: decamDR1-g, sky: 2.0e+4}
  r: {seeing: 1.2, depth: 23.9, filter: decamDR1-r, sky: 2.0e+4}
  z: {seeing: 1.1, depth: 23.0, filter: decamDR1-z}
