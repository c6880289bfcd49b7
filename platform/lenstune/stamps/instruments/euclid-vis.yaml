name: euclid-vis
pixel_scale: 0.1
bands:
  vis: {seeing: 0.16, depth: 25.2, sky: 5.0e+4, seeing_scatter: 0.02, depth_scatter: 0.1}
