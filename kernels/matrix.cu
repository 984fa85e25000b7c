// y = scale A x + keep y for the assembled matrices of the coarse multigrid levels.
// A power of two of threads, up to a warp, shares each row.

extern "C" __global__ void run(const __grid_constant__ Launch launch) {
  const u32 width = launch.threads_per_row, lane = threadIdx.x & (width - 1);
  const u64 row = (u64(blockIdx.x) * blockDim.x + threadIdx.x) >> (__ffs(width) - 1);
  const bool dense = !launch.offsets, in_range = row < launch.n_rows;
  Real sum = 0;
  if (in_range) {
    const u64 first = dense ? row * launch.n_rows : launch.offsets[row];
    const u32 count = dense ? launch.n_rows : launch.offsets[row + 1] - first;
    const u32* columns = launch.columns + (dense ? 0 : first);
    PRAGMA(unroll 8)
    for (u32 k = lane; k < count; k += width) {
      sum = fma(__ldcs(launch.values + first + k), __ldg(launch.x + __ldg(columns + k)), sum);
    }
  }
  for (u32 distance = width / 2; distance > 0; distance /= 2) {
    sum += __shfl_down_sync(~0u, sum, distance, width);
  }
  if (in_range && lane == 0) {
    Real& y = launch.y[dense ? launch.columns[row] : row];
    y = Real(launch.scale) * sum + (launch.keep ? y : 0);
  }
}
