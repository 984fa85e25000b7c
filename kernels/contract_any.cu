// One direction of a contraction of any size, with a thread for each number of the result. It
// takes [outer][columns][inner] to [outer][rows][inner], and sums as `dot` in line.cuh does.

extern "C" __global__ void run(const __grid_constant__ Launch launch) {
  const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= launch.count) return;
  const u32 rows = launch.rows, columns = launch.columns, inner = launch.inner;
  const Real* row = launch.matrix + i / inner % rows * columns;
  const Real* line = launch.input + u64(i / inner / rows) * columns * inner + i % inner;
  Real sum = Real(-0.0);
  for (u32 k = 0; k < columns; k++) sum = fma(__ldg(row + k), __ldg(line + k * inner), sum);
  launch.output[i] = launch.add ? launch.output[i] + sum : sum;
}
