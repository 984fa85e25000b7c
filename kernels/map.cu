// Entry-by-entry work on vectors, with reductions that give the same bits on every run.
// The generated text defines `at_entry` and `write_entry`; IS_MAXIMUM has a bit per reduction.

constexpr int WARP = 32;

// Reductions are of sums, or of maxima of values that are not negative: both start from zero.
INLINE double combine(int reduction, double a, double b) {
  return IS_MAXIMUM >> reduction & 1 ? greatest(a, b) : a + b;
}

// Combines one value from each thread in a fixed tree. Thread 0 gets the result.
INLINE double reduce_block(int reduction, double value) {
  __shared__ double per_warp[THREADS / WARP];
  for (int distance = WARP / 2; distance > 0; distance /= 2) {
    value = combine(reduction, value, __shfl_down_sync(~0u, value, distance));
  }
  __syncthreads();
  if (threadIdx.x % WARP == 0) per_warp[threadIdx.x / WARP] = value;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < THREADS / WARP; warp++) {
      value = combine(reduction, value, per_warp[warp]);
    }
  }
  return value;
}

// Each block leaves its partial results, and whichever finishes last combines them in order.
INLINE void finish_reductions(const Launch& launch, const double* partial) {
  __shared__ bool is_last;
  FOR_UNROLLED(r, N_REDUCTIONS) {
    const double of_block = reduce_block(r, partial[r]);
    if (threadIdx.x == 0) launch.partials[r * gridDim.x + blockIdx.x] = of_block;
  }
  if (threadIdx.x == 0) {
    __threadfence();
    // The count wraps to zero, ready for the next launch.
    is_last = atomicInc(launch.finished_blocks, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (!is_last) return;
  FOR_UNROLLED(r, N_REDUCTIONS) {
    double value = 0;
    for (u32 block = threadIdx.x; block < gridDim.x; block += THREADS) {
      value = combine(r, value, __ldcg(launch.partials + r * gridDim.x + block));
    }
    value = reduce_block(r, value);
    if (threadIdx.x == 0) launch.results[r] = value;
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) run(const __grid_constant__ Launch launch) {
  double partial[at_least_one(N_REDUCTIONS)] = {};
  const u64 step = u64(gridDim.x) * THREADS * ENTRIES_PER_THREAD;
  for (u64 first = u64(blockIdx.x) * THREADS * ENTRIES_PER_THREAD + threadIdx.x;
       first < launch.n_entries; first += step) {
    // An output may be an input too, so the compiler cannot move loads ahead of stores itself.
    Real out[ENTRIES_PER_THREAD][N_WRITTEN + N_REDUCTIONS];
    FOR_UNROLLED(k, ENTRIES_PER_THREAD) {
      if (first + k * THREADS < launch.n_entries) at_entry(launch, first + k * THREADS, out[k]);
    }
    FOR_UNROLLED(k, ENTRIES_PER_THREAD) {
      if (first + k * THREADS >= launch.n_entries) continue;
      write_entry(launch, first + k * THREADS, out[k]);
      FOR_UNROLLED(r, N_REDUCTIONS) partial[r] = combine(r, partial[r], out[k][N_WRITTEN + r]);
    }
  }
  if (N_REDUCTIONS > 0) finish_reductions(launch, partial);
}
