name: kids
pixel_scale: 0.2
bands:
  g: {seeing: 0.86, depth: 25.1}
  r: {seeing: 0.68, depth: 25.0}
  i: {seeing: 0.81, depth: 23.7}
