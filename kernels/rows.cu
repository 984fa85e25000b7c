// Work on some rows of a vector, a few threads to a row: constraints and their transposes.

// The first of a row's threads gets the result. Every thread of the warp must call this.
INLINE double row_times_x(const Launch& launch, u64 i, u32 lane) {
  const u32 width = launch.threads_per_row;
  double sum = 0;
  if (launch.spans && i < launch.n_rows) {
    const u32* span = launch.spans + 3 * i;
    const u32* columns = launch.columns + span[0];
    const double* weights = launch.weights + span[1];
    const u32 length = span[2];
    PRAGMA(unroll 4) for (u32 k = lane; k < length; k += width) {
      const double weight = __ldg(weights + k);
      const bool squares = launch.action == Action::AddSquared;
      sum += (squares ? weight * weight : weight) * launch.x[__ldg(columns + k)];
    }
  }
  for (u32 distance = width / 2; distance > 0; distance /= 2) {
    sum += __shfl_down_sync(~0u, sum, distance);
  }
  return sum;
}

extern "C" __global__ void run(const __grid_constant__ Launch launch) {
  const u64 thread = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  const u64 i = thread >> (__ffs(launch.threads_per_row) - 1);
  const u32 lane = thread & (launch.threads_per_row - 1);
  const bool multiplies = launch.action != Action::Fill && launch.action != Action::AfterApply;
  const double product = multiplies ? row_times_x(launch, i, lane) : 0;
  if (i >= launch.n_rows || lane > 0) return;
  Real& y = launch.y[launch.rows[i]];
  switch (launch.action) {
    case Action::Fill:
      y = launch.scale;
      break;
    case Action::Assign:
      y = launch.scale * (launch.constants ? product + launch.constants[i] : product);
      break;
    case Action::Add:
    case Action::AddSquared:
      y += launch.scale * product;
      break;
    case Action::BeforeApply: {
      Real& x = launch.x[launch.rows[i]];
      launch.kept_x[i] = x;
      x = product;
      if (launch.kept_y) {
        launch.kept_y[i] = y;
        y = 0;
      }
      break;
    }
    case Action::AfterApply: {
      const Real given = launch.kept_x[i];
      launch.x[launch.rows[i]] = given;
      y = launch.scale * given + (launch.kept_y ? launch.kept_y[i] : 0);
      break;
    }
  }
}
