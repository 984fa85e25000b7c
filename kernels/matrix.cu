// y = scale A x + keep y for some rows of a sparse matrix of dense blocks.
// A power of two of threads, up to a warp, shares each row of numbers.

// A WIDTH of 0 stands for any.
template <int WIDTH>
INLINE Real partial_sum(const Launch& launch, u64 row, u32 row_in_block, u32 lane) {
  const u32 width = WIDTH ? WIDTH : launch.width, height = launch.height;
  const u32 end = launch.offsets[row + 1], step = launch.threads_per_row;
  Real sum = 0;
  PRAGMA(unroll 4)
  for (u64 entry = u64(launch.offsets[row]) + lane; entry < end; entry += step) {
    const Real* values = launch.values + (entry * height + row_in_block) * width;
    const Real* x = launch.x + __ldg(launch.columns + entry) * launch.x_node_stride;
    for (u32 c = 0; c < width; c++) {
      sum = fma(__ldg(values + c), x[c * launch.x_component_stride], sum);
    }
  }
  return sum;
}

extern "C" __global__ void run(const __grid_constant__ Launch launch) {
  const u32 sharing = launch.threads_per_row, lane = threadIdx.x & (sharing - 1);
  const u32 item = (u64(blockIdx.x) * blockDim.x + threadIdx.x) >> (__ffs(sharing) - 1);
  const u32 node = item / u32(launch.height), row_in_block = item - node * launch.height;
  const u64 row = launch.first_row + node;
  const bool in_range = node < launch.n_rows;
  Real sum = 0;
  if (in_range) {
    sum = launch.width == 1   ? partial_sum<1>(launch, row, row_in_block, lane)
          : launch.width == 3 ? partial_sum<3>(launch, row, row_in_block, lane)
          : launch.width == 6 ? partial_sum<6>(launch, row, row_in_block, lane)
                              : partial_sum<0>(launch, row, row_in_block, lane);
  }
  for (u32 distance = sharing / 2; distance > 0; distance /= 2) {
    sum += __shfl_down_sync(~0u, sum, distance, sharing);
  }
  if (in_range && lane == 0) {
    Real& y = launch.y[node * launch.y_node_stride + row_in_block * launch.y_component_stride];
    y = Real(launch.scale) * sum + (launch.keep ? y : 0);
  }
}
