// What every kernel uses. The generated text before this defines `Real`.

using u32 = unsigned int;
using u64 = unsigned long long;

#define INLINE __device__ __forceinline__
#define PRAGMA(text) _Pragma(#text)

// A thread's arrays stay in registers only if every loop over them is unrolled.
#define FOR_UNROLLED(i, n) PRAGMA(unroll) for (int i = 0; i < (n); i++)
#define FOR_UNROLLED_IF(condition, i, n) \
  PRAGMA(unroll(condition) ? 1024 : 1) for (int i = 0; i < (n); i++)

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
