// What the parallel loops that are translated from Rust work with, as in backend/kernel/loops.rs.

using usize = u64;
using f64 = double;

INLINE bool negated(bool condition) { return !condition; }
INLINE usize wrapping_mul(usize a, usize b) { return a * b; }
INLINE usize saturating_sub(usize a, usize b) { return a > b ? a - b : 0; }

struct Range {
  usize first, last;

  struct Place {
    usize at;
    INLINE usize operator*() const { return at; }
    INLINE void operator++() { at++; }
    INLINE bool operator!=(Place end) const { return at < end.at; }
  };

  INLINE Place begin() const { return {first}; }
  INLINE Place end() const { return {last}; }
};

struct Span {
  void* address;
  usize length, length_on_host;

  template <class T>
  INLINE T get(usize index) const {
    return index < length ? static_cast<const T*>(address)[index] : 0;
  }

  template <class T>
  INLINE void set(usize index, T value) const {
    if (index < length) static_cast<T*>(address)[index] = value;
  }
};

struct Indices {
  Span span;

  INLINE usize get(usize index) const { return span.get<u32>(index); }
  INLINE void set(usize index, usize value) const { span.set<u32>(index, value); }

  INLINE usize increment(usize index) const {
    return index < span.length ? atomicAdd(static_cast<u32*>(span.address) + index, 1) : 0;
  }
};

struct Flags {
  Span span;

  INLINE bool has(usize index, usize flag) const { return span.get<unsigned char>(index) & flag; }
  INLINE void set(usize index, usize flags) const { span.set<unsigned char>(index, flags); }
};

struct Reals {
  Span span;
  usize bytes_each;

  INLINE f64 get(usize index) const {
    return bytes_each == 4 ? span.get<float>(index) : span.get<double>(index);
  }

  INLINE void set(usize index, f64 value) const {
    if (bytes_each == 4) return span.set<float>(index, value);
    span.set<double>(index, value);
  }

  INLINE void add(usize index, f64 value) const { set(index, get(index) + value); }
};

struct Rows {
  Indices offsets, columns;

  INLINE Range entries(usize row) const { return {offsets.get(row), offsets.get(row + 1)}; }
  INLINE usize length(usize row) const { return offsets.get(row + 1) - offsets.get(row); }
  INLINE usize column(usize entry) const { return columns.get(entry); }

  INLINE usize find(usize row, usize wanted) const {
    u32 entry = offsets.get(row);
    for (u32 count = length(row); count > 1; count -= count / 2) {
      if (column(entry + count / 2) <= wanted) entry += count / 2;
    }
    return entry;
  }
};

struct EntryStrides {
  usize node, component;

  INLINE usize entry(usize n, usize c) const { return n * node + c * component; }
};

struct Teams {
  usize size_bits;

  INLINE usize job(usize item) const { return item >> size_bits; }

  INLINE Range share(usize item, usize n_parts) const {
    const usize member = item - (job(item) << size_bits);
    return {member * n_parts >> size_bits, (member + 1) * n_parts >> size_bits};
  }

  INLINE void meet(usize item) const {
    const u32 size = 1 << size_bits;
    __syncwarp(~0u >> (32 - size) << (item % 32 & -size));
  }
};

// The translated text, which follows, defines this.
INLINE void run_loop(u64 number, const void* fields, u64 item);

extern "C" __global__ void __launch_bounds__(THREADS) run(const __grid_constant__ Launch launch) {
  for (u64 item = launch.first_item + u64(blockIdx.x) * THREADS + threadIdx.x;
       item < launch.end_of_items; item += u64(gridDim.x) * THREADS) {
    run_loop(launch.number, launch.fields, item);
  }
}
