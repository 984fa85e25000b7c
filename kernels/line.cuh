// One line of a cell in a thread's registers, and its product with a small matrix.

template <int N>
struct Line {
  Real at[N];

  INLINE Real& operator[](int k) { return at[k]; }
  INLINE const Real& operator[](int k) const { return at[k]; }

  // Minus zero, because the compiler may drop an addition of that and not of plus zero.
  static INLINE Line zero() {
    Line line;
    FOR_UNROLLED(k, N) line[k] = Real(-0.0);
    return line;
  }

  INLINE Line operator+(const Line& other) const {
    Line sum;
    FOR_UNROLLED(k, N) sum[k] = at[k] + other[k];
    return sum;
  }
};

// The sum of row[i] * in[i], by fused multiply-adds in ascending order.
template <int TERMS, int N>
INLINE Real dot(const Real* row, const Line<N>& in) {
  Real sum = row[0] * in[0];
  FOR_UNROLLED(i, TERMS - 1) sum = fma(row[i + 1], in[i + 1], sum);
  return sum;
}

// What reversing both rows and columns does to a matrix: nothing (Even), or a change of sign.
enum class Symmetry { None, Even, Odd };

// Matrices are kernel arguments, so their entries come from the constant bank at no cost.
//
// With a symmetry, the even-odd decomposition (Solomonoff, 1992) halves the work: one block acts
// on the sums of mirrored inputs, one on their differences, and each pair of results gives two
// mirrored outputs.
template <int ROWS, int COLUMNS, Symmetry SYMMETRY>
struct Matrix {
  static constexpr int HALF_ROWS = (ROWS + 1) / 2, HALF_COLUMNS = (COLUMNS + 1) / 2;
  Real on_sums[HALF_ROWS][HALF_COLUMNS];
  Real on_differences[HALF_ROWS][HALF_COLUMNS];

  INLINE Line<ROWS> operator*(const Line<COLUMNS>& in) const {
    Line<HALF_COLUMNS> sums, differences;
    FOR_UNROLLED(i, HALF_COLUMNS) {
      const int mirror = COLUMNS - 1 - i;
      sums[i] = i == mirror ? in[i] : in[i] + in[mirror];
      differences[i] = in[i] - in[mirror];
    }
    Line<ROWS> out;
    FOR_UNROLLED(row, HALF_ROWS) {
      const int mirror = ROWS - 1 - row;
      const Real even = dot<HALF_COLUMNS>(on_sums[row], sums);
      const Real odd = dot<COLUMNS / 2>(on_differences[row], differences);
      if (row == mirror) {
        out[row] = SYMMETRY == Symmetry::Even ? even : odd;
      } else {
        out[row] = even + odd;
        out[mirror] = SYMMETRY == Symmetry::Even ? even - odd : odd - even;
      }
    }
    return out;
  }
};

template <int ROWS, int COLUMNS>
struct Matrix<ROWS, COLUMNS, Symmetry::None> {
  Real entries[ROWS][COLUMNS];

  INLINE Line<ROWS> operator*(const Line<COLUMNS>& in) const {
    Line<ROWS> out;
    FOR_UNROLLED(row, ROWS) out[row] = dot<COLUMNS>(entries[row], in);
    return out;
  }
};
