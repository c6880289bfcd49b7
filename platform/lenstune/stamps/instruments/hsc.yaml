name: hsc
pixel_scale: 0.168
bands:
  g: {seeing: 0.8, depth: 26.5, filter: hsc2017-g}
  r: {seeing: 0.75, depth: 26.1, filter: hsc2017-r}
  i: {seeing: 0.6, depth: 26.0, filter: hsc2017-i}
  z: {seeing: 0.7, depth: 25.1, filter: hsc2017-z}
