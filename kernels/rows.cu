// Work on some rows of a vector, one thread to a row: constraints and their transposes.

struct Launch {
  u64 n_rows;
  const u32 *rows, *offsets, *columns;
  const double* weights;
  Real *x, *y;
  Real *kept_x, *kept_y;    // one for each row; the second is null where y is zero
  const double* constants;  // one for each row, or null
  double scale;
  u64 action;
};

// As `RowAction` describes them on the host.
enum Action { FILL, ASSIGN, ADD, ADD_SQUARED, BEFORE_APPLY, AFTER_APPLY };

INLINE double row_times_x(const Launch& launch, u64 i) {
  double sum = launch.constants ? launch.constants[i] : 0.0;
  for (u32 k = launch.offsets[i]; k < launch.offsets[i + 1]; k++) {
    const double weight = launch.weights[k];
    sum += (launch.action == ADD_SQUARED ? weight * weight : weight) * launch.x[launch.columns[k]];
  }
  return sum;
}

extern "C" __global__ void run(const __grid_constant__ Launch launch) {
  const u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= launch.n_rows) return;
  Real& y = launch.y[launch.rows[i]];
  switch (launch.action) {
    case FILL:
      y = launch.scale;
      break;
    case ASSIGN:
      y = launch.scale * row_times_x(launch, i);
      break;
    case ADD:
    case ADD_SQUARED:
      y += launch.scale * row_times_x(launch, i);
      break;
    case BEFORE_APPLY: {
      Real& x = launch.x[launch.rows[i]];
      launch.kept_x[i] = x;
      x = row_times_x(launch, i);
      if (launch.kept_y) {
        launch.kept_y[i] = y;
        y = 0;
      }
      break;
    }
    case AFTER_APPLY: {
      const Real given = launch.kept_x[i];
      launch.x[launch.rows[i]] = given;
      y = launch.scale * given + (launch.kept_y ? launch.kept_y[i] : 0);
      break;
    }
  }
}
