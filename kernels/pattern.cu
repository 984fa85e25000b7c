// The pattern of a product of sparse matrices. A group of threads within a warp puts one row's
// columns into a hash table, and then counts them, or sorts and lists them.
// A row that does not fit is left for a launch with larger tables.

constexpr u32 EMPTY = ~0u;

struct Group {
  u32 size, lane, mask;
  u32* table;

  INLINE void sync() const { __syncwarp(mask); }

  INLINE u32 sum(u32 value) const {
    for (u32 distance = size / 2; distance > 0; distance /= 2) {
      value += __shfl_xor_sync(mask, value, distance);
    }
    return value;
  }
};

// Returns how many distinct columns there are, or `slots` if the table became full.
INLINE u32 insert_row(const Launch& launch, const Group& group, u64 row, u32 slots) {
  for (u32 slot = group.lane; slot < slots; slot += group.size) group.table[slot] = EMPTY;
  group.sync();
  const u32 end = launch.left_offsets[row + 1], shift = __clz(slots) + 1;
  u32 count = 0;
  bool is_full = false;
  for (u64 entry = u64(launch.left_offsets[row]) + group.lane; entry < end; entry += group.size) {
    if (launch.mask && !(launch.mask[entry] & 1)) continue;
    const u32* ends = launch.right_offsets + launch.left_columns[entry];
    for (u32 other = ends[0], last = ends[1]; other < last && !is_full; other++) {
      const u32 column = __ldg(launch.right_columns + other);
      u32 slot = column * 0x9E3779B1u >> shift, tries = 0;
      for (; tries < slots; tries++, slot = (slot + 1) & (slots - 1)) {
        u32 found = static_cast<volatile u32*>(group.table)[slot];
        if (found == EMPTY) found = atomicCAS(group.table + slot, EMPTY, column);
        count += found == EMPTY;
        if (found == EMPTY || found == column) break;
      }
      is_full = tries == slots;
    }
  }
  group.sync();
  return group.sum(count);
}

// A bitonic sort, which leaves the empty slots last.
INLINE void sort_table(const Group& group, u32 slots) {
  volatile u32* table = group.table;
  for (u32 run = 2; run <= slots; run *= 2) {
    for (u32 distance = run / 2; distance > 0; distance /= 2) {
      for (u32 pair = group.lane; pair < slots / 2; pair += group.size) {
        const u32 low = 2 * pair - (pair & (distance - 1));
        const u32 a = table[low], b = table[low + distance];
        if ((a > b) == !(low & run)) table[low] = b, table[low + distance] = a;
      }
      group.sync();
    }
  }
}

INLINE void count_row(const Launch& launch, const Group& group, u64 row) {
  if (launch.shortest_row > 0 && launch.offsets[row] != EMPTY) return;
  const u32 count = insert_row(launch, group, row, launch.slots);
  const bool fits = count <= launch.longest_row;
  if (group.lane > 0) return;
  launch.offsets[row] = fits ? count : EMPTY;
  if (!fits) *launch.is_unfinished = 1;
}

INLINE void list_row(const Launch& launch, const Group& group, u64 row) {
  const u32 first = launch.offsets[row], count = launch.offsets[row + 1] - first;
  if (count > launch.longest_row) *launch.is_unfinished = 1;
  if (count > launch.longest_row || count < launch.shortest_row) return;
  u32 slots = 2;
  while (slots < count + count / 8) slots *= 2;
  insert_row(launch, group, row, slots);
  sort_table(group, slots);
  for (u32 k = group.lane; k < count; k += group.size) {
    launch.columns[u64(first) + k] = static_cast<volatile u32*>(group.table)[k];
  }
}

extern "C" __global__ void run(const __grid_constant__ Launch launch) {
  extern __shared__ u32 shared_tables[];
  const u32 size = launch.threads_per_row, lane = threadIdx.x & (size - 1);
  const u32 in_block = threadIdx.x / size, per_block = blockDim.x / size;
  const u64 number = u64(blockIdx.x) * per_block + in_block;
  const u32 mask = ~0u >> (32 - size) << (threadIdx.x % 32 - lane);
  u32* table = launch.tables ? launch.tables + number * launch.slots
                             : shared_tables + in_block * launch.slots;
  const Group group = {size, lane, mask, table};
  for (u64 row = launch.first_row + number; row < launch.end_of_rows; row += gridDim.x * per_block) {
    if (launch.columns) {
      list_row(launch, group, row);
    } else {
      count_row(launch, group, row);
    }
    group.sync();
  }
}
