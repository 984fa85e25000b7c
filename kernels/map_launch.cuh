// The arguments of the kernel in map.cu, which its generated functions read too.

struct Launch {
  u64 n_entries;
  u32* finished_blocks;
  double* partials;  // [reduction][block]
  double* results;
  const double* scalars;
  const void* inputs[at_least_one(N_INPUTS)];
  void* written[at_least_one(N_WRITTEN)];
  double uniforms[at_least_one(N_UNIFORMS)];
};
