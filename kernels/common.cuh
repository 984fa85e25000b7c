// What every kernel uses. The generated text before this defines `Real`.

using u32 = unsigned int;
using u64 = unsigned long long;

#define INLINE __device__ __forceinline__
#define PRAGMA(text) _Pragma(#text)

// A thread's arrays stay in registers only if every loop over them is unrolled.
#define FOR_UNROLLED(i, n) PRAGMA(unroll) for (int i = 0; i < (n); i++)
// For Blackwell, a count far above the loop's length makes the compiler take up to a minute.
#define FOR_UNROLLED_IF(condition, i, n) \
  PRAGMA(unroll(condition) ? at_least_one(n) : 1) for (int i = 0; i < (n); i++)

constexpr int power(int n, int exponent) { return exponent == 0 ? 1 : n * power(n, exponent - 1); }

// For array lengths, which may not be zero.
constexpr int at_least_one(int n) { return n > 0 ? n : 1; }

// The hardware's 20-bit estimate and one third-order step: a third of the work of a division.
INLINE double reciprocal(double a) {
  double estimate;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(a));
  const double error = fma(-a, estimate, 1.0);
  return fma(estimate, fma(error, error, error), estimate);
}

INLINE float reciprocal(float a) { return __fdividef(1.0f, a); }

// Unlike fmin and fmax, these pass NaN on.
INLINE Real least(Real a, Real b) { return a < b || a != a ? a : b; }
INLINE Real greatest(Real a, Real b) { return a > b || a != a ? a : b; }

// From Hopper on, a launch that asks for it may start while the one before it ends.
INLINE void let_next_launch_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
INLINE void wait_for_last_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

INLINE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// For n below 1024, in two instructions. The compiler's own division of small numbers takes ten.
template <u32 DIVISOR>
INLINE u32 quotient(u32 n) {
  return n * ((1u << 20) / DIVISOR + 1) >> 20;
}
