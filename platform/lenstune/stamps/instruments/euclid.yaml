# All four bands as the wide survey's mosaics have them, on the pixels of VIS.
name: euclid
pixel_scale: 0.1
bands:
  vis: {seeing: 0.16, depth: 25.2, sky: 5.0e+4, seeing_scatter: 0.02, depth_scatter: 0.1}
  y: {seeing: 0.48, depth: 23.9, sky: 5.0e+3, seeing_scatter: 0.03, depth_scatter: 0.1, filter: Euclid-Y}
  j: {seeing: 0.50, depth: 24.0, sky: 5.0e+3, seeing_scatter: 0.03, depth_scatter: 0.1, filter: Euclid-J}
  h: {seeing: 0.54, depth: 23.9, sky: 5.0e+3, seeing_scatter: 0.03, depth_scatter: 0.1, filter: Euclid-H}
