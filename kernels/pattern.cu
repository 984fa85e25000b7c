// The pattern of a product of sparse matrices: each row's columns are counted, or listed in order.
// A short row is one thread's, which keeps them sorted. A longer one is a warp's, which puts them
// into a hash table. A row that does not fit is left for a launch with larger tables.

constexpr u32 EMPTY = ~0u;
constexpr u32 WARP = 32;

// Calls `visit` with the right factor's columns for one of the left's entries, until it says no.
template <class Visit>
INLINE bool visit_columns(const Launch& launch, u64 entry, Visit visit) {
  if (launch.mask && !(__ldg(launch.mask + entry) & 1)) return true;
  const u32* ends = launch.right_offsets + __ldg(launch.left_columns + entry);
  constexpr int AT_ONCE = 4;
  for (u64 first = __ldg(ends), end = __ldg(ends + 1); first < end; first += AT_ONCE) {
    u32 columns[AT_ONCE];
    FOR_UNROLLED(k, AT_ONCE) {
      columns[k] = first + k < end ? __ldg(launch.right_columns + first + k) : EMPTY;
    }
    FOR_UNROLLED(k, AT_ONCE) {
      if (columns[k] != EMPTY && !visit(columns[k])) return false;
    }
  }
  return true;
}

// Its slots lie a block apart, so that no two threads of a warp meet in a bank.
struct SortedList {
  u32* first;

  INLINE bool is_leader() const { return true; }
  INLINE u32& operator[](u32 slot) const { return first[slot * THREADS]; }

  // Returns how many distinct columns there are, or the number of slots if they do not fit.
  INLINE u32 collect(const Launch& launch, u64 row, u32) const {
    FOR_UNROLLED(slot, LIST_SLOTS) (*this)[slot] = EMPTY;
    u32 count = 0;
    const auto insert = [&](u32 column) {
      u32 place = 0;
      PRAGMA(unroll) for (u32 step = LIST_SLOTS / 2; step > 0; step /= 2) {
        if ((*this)[place + step - 1] < column) place += step;
      }
      if ((*this)[place] == column) return true;
      PRAGMA(unroll 1) for (u32 slot = count; slot > place; slot--) (*this)[slot] = (*this)[slot - 1];
      (*this)[place] = column;
      return ++count < LIST_SLOTS;
    };
    const u32 end = launch.left_offsets[row + 1];
    for (u32 entry = launch.left_offsets[row]; entry < end; entry++) {
      if (!visit_columns(launch, entry, insert)) break;
    }
    return count;
  }

  INLINE void write_sorted(u32* columns, u32 count, u32) const {
    for (u32 k = 0; k < count; k++) columns[k] = (*this)[k];
  }
};

struct HashTable {
  volatile u32* table;
  u32 lane;

  INLINE bool is_leader() const { return lane == 0; }

  // As for a list.
  INLINE u32 collect(const Launch& launch, u64 row, u32 slots) const {
    __syncwarp();
    for (u32 slot = lane; slot < slots; slot += WARP) table[slot] = EMPTY;
    __syncwarp();
    const u32 end = launch.left_offsets[row + 1], shift = __clz(slots) + 1;
    u32 count = 0;
    const auto insert = [&](u32 column) {
      u32 slot = column * 0x9E3779B1u >> shift;
      for (u32 tries = 0; tries < slots; tries++, slot = (slot + 1) & (slots - 1)) {
        u32 found = table[slot];
        if (found == EMPTY) found = atomicCAS(const_cast<u32*>(table) + slot, EMPTY, column);
        count += found == EMPTY;
        if (found == EMPTY || found == column) return true;
      }
      return false;
    };
    for (u64 entry = u64(launch.left_offsets[row]) + lane; entry < end; entry += WARP) {
      if (!visit_columns(launch, entry, insert)) break;
    }
    __syncwarp();
    for (u32 distance = WARP / 2; distance > 0; distance /= 2) {
      count += __shfl_xor_sync(~0u, count, distance);
    }
    return count;
  }

  // A bitonic sort, which leaves the empty slots last.
  INLINE void write_sorted(u32* columns, u32 count, u32 slots) const {
    for (u32 run = 2; run <= slots; run *= 2) {
      for (u32 distance = run / 2; distance > 0; distance /= 2) {
        for (u32 pair = lane; pair < slots / 2; pair += WARP) {
          const u32 low = 2 * pair - (pair & (distance - 1));
          const u32 a = table[low], b = table[low + distance];
          if ((a > b) == !(low & run)) table[low] = b, table[low + distance] = a;
        }
        __syncwarp();
      }
    }
    for (u32 k = lane; k < count; k += WARP) columns[k] = table[k];
  }
};

template <class Set>
INLINE void work_on_row(const Launch& launch, const Set& set, u64 row) {
  u32 slots = launch.slots;
  if (launch.columns) {
    const u32 length = launch.offsets[row + 1] - launch.offsets[row];
    if (length > launch.longest_row) *launch.is_unfinished = 1;
    if (length > launch.longest_row || length < launch.shortest_row) return;
    for (slots = 2; slots < length + length / 8;) slots *= 2;
  } else if (launch.shortest_row > 0 && launch.offsets[row] != EMPTY) {
    return;
  }
  const u32 count = set.collect(launch, row, slots);
  if (launch.columns) return set.write_sorted(launch.columns + launch.offsets[row], count, slots);
  if (!set.is_leader()) return;
  const bool fits = count <= launch.longest_row;
  launch.offsets[row] = fits ? count : EMPTY;
  if (!fits) *launch.is_unfinished = 1;
}

extern "C" __global__ void run(const __grid_constant__ Launch launch) {
  extern __shared__ u32 shared_tables[];
  if (launch.slots == LIST_SLOTS) {
    const u64 row = launch.first_row + blockIdx.x * THREADS + threadIdx.x;
    if (row < launch.end_of_rows) work_on_row(launch, SortedList{shared_tables + threadIdx.x}, row);
    return;
  }
  const u32 in_block = threadIdx.x / WARP, per_block = blockDim.x / WARP;
  const u64 number = u64(blockIdx.x) * per_block + in_block;
  u32* table = launch.tables ? launch.tables + number * launch.slots
                             : shared_tables + in_block * launch.slots;
  for (u64 row = launch.first_row + number; row < launch.end_of_rows; row += gridDim.x * per_block) {
    work_on_row(launch, HashTable{table, threadIdx.x % WARP}, row);
  }
}
