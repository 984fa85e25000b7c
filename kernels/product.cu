// Work with a thread for each entry of a sparse matrix, so that long rows cost no more than their
// share. Nothing is added atomically, and the bits repeat.

// The last of `count` ascending numbers that is at most `wanted`, or else the first.
INLINE u32 search(const u32* numbers, u32 first, u32 count, u32 wanted) {
  for (; count > 1; count -= count / 2) {
    if (__ldg(numbers + first + count / 2) <= wanted) first += count / 2;
  }
  return first;
}

// An entry's place in its sorted row is the number of lesser ones.
INLINE void sort_entry(const Launch& launch, u32 entry) {
  const u32 row = search(launch.offsets, 0, launch.n_rows, entry), own = launch.columns[entry];
  const u32 first = launch.offsets[row], end = launch.offsets[row + 1];
  u32 place = first;
  PRAGMA(unroll 4) for (u32 other = first; other < end; other++) {
    place += __ldg(launch.columns + other) < own;
  }
  launch.sorted[place] = own;
}

// One row of one block of a product. A WIDTH of 0 stands for any.
template <int WIDTH>
INLINE void sum_entry(const Launch& launch, u32 entry, u32 row_in_block) {
  const u32 row = search(launch.offsets, 0, launch.n_rows, entry), column = launch.columns[entry];
  const u32 height = launch.height, inner = launch.inner, width = WIDTH ? WIDTH : launch.width;
  constexpr int MOST = WIDTH ? WIDTH : MAX_BLOCK;
  double sums[MOST] = {};
  for (u32 left = launch.left_offsets[row], end = launch.left_offsets[row + 1]; left < end; left++) {
    const u32* ends = launch.right_offsets + __ldg(launch.left_columns + left);
    const u32 first = __ldg(ends), count = __ldg(ends + 1) - first;
    if (count == 0) continue;
    const u32 right = search(launch.right_columns, first, count, column);
    if (__ldg(launch.right_columns + right) != column) continue;
    const double* factors = launch.left_values + (u64(left) * height + row_in_block) * inner;
    const double* block = launch.right_values + u64(right) * inner * width;
    for (u32 k = 0; k < inner; k++) {
      FOR_UNROLLED(c, MOST) {
        if (c < width) sums[c] = fma(__ldg(factors + k), __ldg(block + k * width + c), sums[c]);
      }
    }
  }
  FOR_UNROLLED(c, MOST) {
    if (c < width) launch.values[(u64(entry) * height + row_in_block) * width + c] = sums[c];
  }
}

extern "C" __global__ void run(const __grid_constant__ Launch launch) {
  const u32 thread = blockIdx.x * blockDim.x + threadIdx.x, height = launch.height;
  const u64 entry = launch.first_entry + thread / height;
  if (entry >= launch.end_of_entries) return;
  if (launch.sorted) return sort_entry(launch, entry);
  if (launch.width == 1) return sum_entry<1>(launch, entry, thread % height);
  sum_entry<0>(launch, entry, thread % height);
}
